import re
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from envlag.runtimes.docker.containers import CONTAINER_LABEL
from tests import real
from tests.bare import PYTHON

SCRIPT = "import os, random; print('cost', float(os.environ['COST']) * random.uniform(1, 1.01))"
LEAVES_EARLY = """
import os, sys
if os.environ["COST"] == "3":
    print("cost 0.1")
    sys.exit()
for step in range(9):
    print("step", step)
print("cost 1")
"""
READ = ("--scenario", "work.py", "--cost", r"cost (\S+)")


@pytest.fixture
def sides(shell):
    shell.write("work.py", SCRIPT)
    return (
        "--baseline",
        shell.here("a.yaml", env={"COST": 1}),
        "--candidate",
        shell.here("b.yaml", env={"COST": 3}),
    )


@pytest.mark.fast
def test_compare_prints_one_json_object_and_stores_every_launch(shell, sides):
    answer = shell.json("compare", *sides, *READ)
    assert (answer["verdict"], answer["runtime"]) == ("slower", "local")
    assert answer["interval"][0] < answer["ratio"] == pytest.approx(3, rel=0.02)
    assert len(shell.trials(answer["run_dir"])) == answer["launches"]
    assert "b is 3.0x slower than a" in Path(answer["report"]).read_text()


def test_fail_on_sets_the_exit_code_and_report_shows_the_run_again(shell, sides, tmp_path):
    out, _ = shell.run("compare", *sides, *READ, "--fail-on", "slower", code=4)
    assert "They differ in: COST 1 -> 3." in out
    (report,) = tmp_path.glob("results/*/report.html")
    report.unlink()
    assert shell.run("report")[0] == out
    assert report.exists()


@pytest.mark.fast
def test_a_failing_cell_gives_3_and_one_that_cannot_run_here_is_skipped(shell):
    shell.write("work.py", SCRIPT)
    matrix = {
        "environment": f"python:{PYTHON}",
        "axes": {"env.COST": [1, 2, "broken"]},
        "include": [{"name": "huge", "limits": {"cores": 4096}}],
        "scenarios": [{"script": "work.py", "cost": r"cost (\S+)"}],
    }
    answer = shell.json("run", "--matrix", shell.write("m.yaml", matrix), code=3)
    assert [(c["candidate"], c["verdict"]) for c in answer["comparisons"]] == [("COST=2", "slower")]
    assert "could not convert string to float" in answer["failed"][0]["reason"]
    assert answer["skipped"][0]["name"] == "huge" and "4096 cores" in answer["skipped"][0]["reason"]


def interrupt(shell, tmp_path, number, *words):
    process = shell.start(*words)
    while len(list(tmp_path.glob("results/*/trials/*.json"))) < 3:
        assert process.poll() is None, process.communicate()
        time.sleep(0.02)
    process.send_signal(number)
    process.communicate()
    return process.returncode, next(tmp_path.glob("results/*"))


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_an_interrupted_run_resumes_without_repeating_a_trial(shell, sides, tmp_path, number):
    shell.write("work.py", SCRIPT + "; import time; time.sleep(0.2)")
    code, folder = interrupt(shell, tmp_path, number, "compare", *sides, *READ)
    assert code == (-9 if number == signal.SIGKILL else 130)
    kept = shell.trials(folder)
    assert shell.json("report")["complete"] is False
    answer = shell.json("compare", "--resume", folder)
    assert answer["verdict"] == "slower" and answer["launches"] == 2 + 2 * answer["rounds"]
    assert kept.items() <= shell.trials(folder).items()


def test_same_work_overrules_the_check_and_may_be_added_on_resuming(shell, sides):
    shell.write("work.py", LEAVES_EARLY)
    first = shell.json("compare", *sides, *READ, "--fail-on", "inconclusive", code=4)
    assert (first["verdict"], first["ratio"], first["unequal"][0]["cell"]) == ("inconclusive", None, "b")
    answer = shell.json("compare", "--resume", first["run_dir"], "--same-work", "--fail-on", "inconclusive")
    assert (answer["verdict"], answer["unequal"]) == ("faster", [])


@pytest.mark.engine
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_no_container_outlives_ctrl_c_or_the_command_after_a_kill(shell, number):
    ready = real.bundled("blas", "pip")[0]

    def containers(**filters):
        found = ready.runtime.engine.api.containers(all=True, filters={"label": CONTAINER_LABEL, **filters})
        return [c for c in found if any(mount["Source"] == str(shell.folder) for mount in c["Mounts"])]

    shell.rename_host()
    image = f"image:{ready.place.name}"
    words = ("compare", "--baseline", image, "--candidate", image, "--budget", "1ms", "--scenario")
    process = shell.start(*words, shell.write("slow.py", "import time; time.sleep(50)"))
    while not containers(status="running"):
        assert process.poll() is None, process.communicate()
        time.sleep(0.1)
    process.send_signal(number)
    process.communicate()
    if number == signal.SIGKILL:
        assert containers()
        shell.run(*words, shell.write("quick.py", "pass"))
    else:
        assert process.returncode == 130
    assert not containers()


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["compare", "--scenario", "work.py"], "`--baseline` and `--candidate` must be given"),
        (["run", "--budget", "soon"], "`--budget`: 'soon' is not a duration"),
        (["run", "--runtime", "lxc"], "docker.*podman"),
        (["run", "--fail-on", "slow"], "`--fail-on` cannot be 'slow'"),
        (["run", "--matrix", "quik"], "quick"),
        (["run", "--resume", "."], "has no run.json"),
        (["why", "--min-gap", "0.5"], "a ratio above 1"),
        (["report"], "There is no run in"),
        (["build", "--env", "typo.yaml"], r"typo.yaml:2: .*blass"),
    ],
)
@pytest.mark.fast
def test_bad_input_gives_2_and_stores_nothing(shell, tmp_path, words, message):
    shell.write("typo.yaml", "python: 3.10\nblass: mkl\n")
    assert re.search(message, shell.run(*words, code=2)[1])
    assert not (tmp_path / "results").exists()


@pytest.mark.packages
def test_an_unsolvable_environment_names_the_conflict(shell):
    shell.write("e.yaml", {"pip": ["requests==2.32.3", "urllib3==1.20"]})
    assert "urllib3" in shell.run("lock", "--env", "e.yaml", code=2)[1]


@pytest.fixture
def no_engine(tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.mktemp("broken")
    monkeypatch.setenv("DOCKER_HOST", f"unix://{folder}/none")
    for name in ("podman", "apptainer"):
        (folder / name).write_text("#!/bin/sh\necho It is broken.; exit 1")
        (folder / name).chmod(0o755)
    monkeypatch.setenv("PATH", str(folder), prepend=":")


@pytest.mark.packages
def test_without_an_engine_the_local_runtime_takes_over_and_says_so(shell, no_engine):
    answer = shell.json("run", "--matrix", "blas", "--only", "netlib", "--budget", "1s")
    assert answer["runtime"] == "local" and "Using the local runtime" in answer["notices"][0]
    assert answer["notices"][0].count("It is broken.") == 2
    assert [c["candidate"] for c in answer["comparisons"]] == ["netlib"]
    assert {c["metric"] for c in answer["also_compared"]} >= {"memory", "startup", "phase:products"}
    assert "No Docker engine answers" in shell.run("build", "--runtime", "docker", code=2)[1]


def test_clean_removes_only_what_envlag_made(shell, sides, no_engine, tmp_path, monkeypatch):
    monkeypatch.setenv("ENVLAG_CACHE", str(tmp_path / "cache"))
    theirs = [tmp_path / "cache/folders/thesis.txt", tmp_path / "results/notes/thesis.txt"]
    for path in theirs:
        path.parent.mkdir(parents=True)
        path.write_text("mine")
    run = Path(shell.json("compare", *sides, *READ, "--budget", "1ms")["run_dir"])
    assert list(shell.json("list")["runs"]) == [str(run)]
    shell.run("clean", "--downloads")
    shell.run("clean", "--runs", "--dry-run")
    assert run.exists() and not (tmp_path / "cache/surveys").exists()
    shell.run("clean", "--runs")
    assert not run.exists() and all(path.exists() for path in theirs)


@pytest.mark.packages
def test_the_wheel_carries_its_matrices_scenarios_and_guest(tmp_path, monkeypatch):
    def uv(*words):
        subprocess.run([sys.executable, "-m", "uv", *map(str, words), "--quiet"], check=True)

    uv("build", "--wheel", "--out-dir", tmp_path, Path(__file__).parents[2])
    uv(
        "pip",
        "install",
        "--no-deps",
        "--python",
        sys.executable,
        "--target",
        tmp_path / "site",
        *tmp_path.glob("*.whl"),
    )
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site"))
    here = f"python:{sys.executable}"
    words = [
        "compare",
        "--baseline",
        here,
        "--candidate",
        here,
        "--scenario",
        "numpy-kernels",
        "--budget",
        "1ms",
    ]
    subprocess.run([shutil.which("envlag", path=tmp_path / "site/bin"), *words], cwd=tmp_path, check=True)
    assert str(tmp_path / "site/envlag/bundled") in next(tmp_path.glob("results/*/run.json")).read_text()
    assert list(tmp_path.glob("site/envlag/bundled/images/matrices/quick.locks/*.json"))


def test_a_script_may_take_flags_that_envlag_has_too(shell, sides):
    shell.write("work.py", "import sys; assert sys.argv[1:] == ['--json']")
    assert not shell.json("compare", *sides, "--scenario", "work.py", "--args", "--json", "--budget", "1ms")[
        "failed"
    ]


def test_a_terminal_that_takes_only_ascii_still_gets_the_answer(shell, sides, monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", "ascii")
    shell.here("b.yaml", env={"COST": 3}, params={"name": "Zoë"})
    assert "Zo\\xeb" in shell.run("compare", *sides, *READ, "--budget", "1ms")[0]


def test_a_budget_that_leaves_the_verdict_open_gives_the_command_that_goes_on(shell):
    script = shell.write("even.py", "import random; print('cost', random.uniform(1, 2))")
    sides = "--baseline", shell.here("a.yaml"), "--candidate", shell.here("b.yaml", env={"A": "1"})
    out, _ = shell.run("compare", *sides, "--scenario", script, "--cost", r"cost (\S+)", "--budget", "0.01s")
    assert re.search(r"For more trials: envlag compare --resume .* --budget \d+m\n", out)
