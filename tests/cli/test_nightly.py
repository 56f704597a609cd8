import json
import re
import signal
import time
from pathlib import Path
from xml.etree import ElementTree

import pytest

from envlag.store.nights import State, state_root
from tests import real
from tests.bare import PYTHON
from tests.locking.servers import Server

NIGHT = ("nightly", "--matrix", "m.yaml")
COST = r"cost (\S+)"


def matrix(shell, axes=None, **env):
    """A cell of the tests' own Python changes with its variables, and needs no build."""
    environment = {"existing": f"python:{PYTHON}", "env": env}
    scenarios = [{"scenario": "work.py", "cost": COST}]
    shell.write("m.yaml", {"environment": environment, "axes": axes or {}, "scenarios": scenarios})


def script(shell, cost="float(E.get('A', 1)) * float(E.get('B', 1))", before=""):
    head = "import os, random, time; E = os.environ"
    shell.write("work.py", f"{head}\n{before}\nprint('cost', ({cost}) * random.uniform(1, 1.002))")


def statuses(answer):
    return {cell["cell"]: each["status"] for cell in answer["cells"] for each in cell["scenarios"]}


def one(answer):
    ((each,),) = (cell["scenarios"] for cell in answer["cells"])
    return each["status"], [cause["name"] for cause in each["causes"]], [Path(r).name for r in each["runs"]]


def accepted():
    return {file.name: file.read_bytes() for file in state_root().glob("m/accepted/*.json")}


def wait_for(found):
    deadline = time.monotonic() + 120
    while not found():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def test_a_regression_is_named_once_and_a_further_one_does_not_hide_behind_it(shell, tmp_path, monkeypatch):
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(tmp_path / "summary"))
    script(shell)
    matrix(shell)
    assert one(shell.json(*NIGHT, "--fail-on", "slower")) == ("first", [], ["time"])
    kept = accepted()

    matrix(shell, A="4", API_TOKEN="hunter2secret")
    answer = shell.json(*NIGHT, "--fail-on", "new", "--junit", "out/night.xml", code=4)
    assert one(answer) == ("regression", ["A"], ["compare", "repeat-work", "why-work"])
    assert answer["answer"].startswith("A unset -> 4 made work in default 4.0x slower")
    (comparison,) = answer["comparisons"]
    assert (comparison["verdict"], comparison["fix"]) == ("slower", ["unset A"])
    assert answer["launches"] == len(list(Path(answer["run_dir"]).glob("cells/*/*/trials/*.json")))
    assert ElementTree.parse(shell.folder / "out/night.xml").getroot().get("failures") == "1"
    assert "unset A" in (tmp_path / "summary").read_text()
    page = Path(answer["report"])
    assert all((page.parent / link).is_file() for link in re.findall(r'<a href="(.*?)"', page.read_text()))
    shown = [page, tmp_path / "summary", shell.folder / "out/night.xml", *state_root().glob("m/nights/*")]
    assert not [file for file in shown if "hunter2secret" in file.read_text()]
    evidence = answer["run_dir"]

    answer = shell.json(*NIGHT, "--fail-on", "new", "--keep", "1")
    assert one(answer) == ("known", ["A"], ["compare"])
    assert sorted(shell.json("list")["runs"]) == sorted([evidence, answer["run_dir"]])

    matrix(shell, A="4", B="2", API_TOKEN="hunter2secret")
    answer = shell.json(*NIGHT, "--fail-on", "new", code=4)
    assert one(answer) == (
        "regression",
        ["B"],
        ["compare", "further-work", "further-repeat-work", "why-work"],
    )
    assert "a further 2.0x slower" in answer["answer"] and answer["comparisons"][0]["ratio"] > 7
    assert one(shell.json(*NIGHT, "--fail-on", "slower", code=4))[:2] == ("known", ["A", "B"])
    assert accepted() == kept

    assert [each["cell"] for each in shell.json(*NIGHT, "--accept")["accepted"]] == ["default"]
    answer = shell.json(*NIGHT, "--fail-on", "slower", "--keep", "1")
    assert (one(answer), answer["comparisons"]) == (("unchanged", [], ["time"]), [])
    assert answer["cells"][0]["scenarios"][0]["accepted_cost"] == pytest.approx(8, rel=0.01)
    assert list(shell.json("list")["runs"]) == [answer["run_dir"]]
    assert len(list(State.of(state_root(), "m").nights())) == 6
    assert shell.json("report") == answer


def test_a_broken_cell_does_not_stop_the_rest_and_is_not_accepted(shell):
    script(shell, before="assert (E['CELL'], E.get('NEW')) != ('a', '1'), 'no good'")
    axes = {"env.CELL": ["a", "b"]}
    matrix(shell, axes)
    shell.json(*NIGHT)
    kept = accepted()
    matrix(shell, axes, NEW="1")
    answer = shell.json(*NIGHT, code=3)
    assert list(statuses(answer).values()) == ["broken", "same"]
    (failed,) = answer["failed"]
    assert "no good" in failed["reason"] and "NEW unset -> 1" in failed["reason"]
    assert "No lock can be accepted" in shell.run(*NIGHT, "--accept", "--only", "CELL=a", code=2)[1]
    assert accepted() == kept
    answer = shell.json(*NIGHT, "--accept")
    assert [(len(answer[key])) for key in ("accepted", "skipped")] == [1, 1]
    assert [name for name, text in accepted().items() if text != kept[name]] == ["CELL=b.json"]

    (state_root() / "m/accepted/CELL=a.json").write_text("{")
    answer = shell.json(*NIGHT, code=3)
    assert list(statuses(answer).values()) == ["broken", "unchanged"]
    assert "CELL=a.json is not JSON" in answer["failed"][0]["reason"]
    assert accepted()["CELL=a.json"] == b"{"


def test_a_lock_that_does_less_work_is_broken_and_not_faster_until_the_user_vouches(shell):
    script(shell, before="for step in range(2 if 'A' in E else 10): print('step', step)")
    matrix(shell)
    shell.json(*NIGHT)
    matrix(shell, A="0.2")
    answer = shell.json(*NIGHT, "--fail-on", "faster", code=3)
    assert (one(answer)[0], answer["comparisons"]) == ("broken", [])
    assert "less work with tonight's lock" in answer["failed"][0]["reason"]
    assert "No lock can be accepted" in shell.run(*NIGHT, "--accept", code=2)[1]
    assert one(shell.json(*NIGHT, "--same-work"))[0] == "faster"


def test_nightlies_at_once_share_a_state_and_every_cell_gets_its_turn_on_any_budget(shell):
    script(shell)
    matrix(shell, {"env.CELL": ["a", "b", "c"]})
    flags = [("--shard", "1/2"), ("--shard", "2/2"), (), ("--shard", "4/4")]
    processes = [shell.start(*NIGHT, *each, "--state", "kept", "--budget", "1ms", "--json") for each in flags]
    answers = [json.loads(process.communicate()[0]) for process in processes]
    assert [process.returncode for process in processes] == [0] * 4
    assert ["".join(name[-1] for name in statuses(answer)) for answer in answers] == ["ac", "b", "abc", ""]
    assert {status for answer in answers for status in statuses(answer).values()} <= {"first", "unchanged"}
    empty = ElementTree.parse(Path(answers[3]["run_dir"], "junit.xml"))
    assert [case[0].tag for case in empty.iter("testcase")] == ["skipped"]
    assert len(list(State.of(shell.folder / "kept", "m").nights())) == 4
    answer = shell.json(*NIGHT, "--state", "kept", "--budget", "1ms")
    assert list(statuses(answer).values()) == ["unchanged"] * 3 and not state_root().exists()


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT], ids=["killed", "interrupted"])
def test_a_stopped_night_leaves_the_accepted_locks_whole_and_resumes_with_its_alarm(shell, stop):
    script(shell)
    matrix(shell)
    shell.json(*NIGHT)
    kept = accepted()
    matrix(shell, A="4")
    process = shell.start(*NIGHT)
    results = state_root().parent
    wait_for(lambda: list(results.glob("*/cells/*/repeat-work/trials/0002.json")))
    (folder,) = {path.parents[2] for path in results.glob("*/cells/*/repeat-work")}
    process.send_signal(stop)
    process.communicate()
    assert process.returncode == {signal.SIGKILL: -9, signal.SIGINT: 130}[stop] and accepted() == kept
    assert not shell.json("report", "--run", folder)["complete"]
    trials = {path: path.read_text() for path in folder.glob("cells/*/*/trials/*.json")}
    answer = shell.json("nightly", "--resume", folder, "--fail-on", "new", code=4)
    assert one(answer) == ("regression", ["A"], ["compare", "repeat-work", "why-work"])
    assert all(path.read_text() == text for path, text in trials.items())
    assert [night.complete for night in State.of(state_root(), "m").nights()] == [True, True]


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        (("--shard", "0/2"), "`--shard` cannot be"),
        (("--keep", "0"), "`--keep` cannot be"),
        (("--as-of", "2999-01-01"), "has not come yet"),
        (("--fail-on", "worse"), "`--fail-on` cannot be"),
        (("--state", "work.py"), "Cannot keep the state"),
        (("--junit", "work.py/x.xml"), "`--junit` cannot write"),
        (("--accept",), "nothing to accept"),
        (("--resume", "."), "not a night's folder"),
    ],
)
@pytest.mark.fast
def test_bad_input_is_named_before_any_folder_is_made(shell, flags, said):
    script(shell)
    matrix(shell)
    assert said in shell.run(*NIGHT, *flags, code=2)[1]
    assert not list(state_root().parent.glob("*-nightly"))


@pytest.fixture
def index(monkeypatch):
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    server = Server()
    yield server
    server.shutdown()
    server.server_close()


@pytest.mark.packages
def test_a_new_release_is_found_and_pinned_and_retention_removes_only_what_nightly_built(shell, index):
    # Its own name, since the cache outlives the test and must not hold these folders yet.
    name = f"knob{time.time_ns()}"
    script(shell, f"4 if m.version('{name}') >= '2' else 1", "import importlib.metadata as m")

    def night(*flags, pip=name, code=0):
        # `--as-of` must leave the cell's own date alone: this Python did not exist in 2019.
        environment = {"python": "3.11", "as_of": real.dated().as_of, "pip": [pip]}
        scenarios = [{"scenario": "work.py", "cost": COST}]
        shell.write("m.yaml", {"environment": environment, "scenarios": scenarios})
        return shell.json(
            *NIGHT, "--runtime", "local", "--as-of", "2019-01-01", "--keep", "1", *flags, code=code
        )

    def built():
        return {Path(json.loads(file.read_text())["name"]) for file in state_root().glob("m/images/*")}

    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PIP_INDEX_URL", f"{index.address}/simple")
        patch.setenv("UV_DEFAULT_INDEX", f"{index.address}/simple")
        index.pypi(name, "1.0")
        assert one(night())[0] == "first"
        (first,) = built()
        for version in ("1.1", "2.0", "2.1"):
            index.pypi(name, version)
        answer = night("--fail-on", "slower", code=4)
        assert answer["answer"].startswith(f"{name} 1.1 -> 2.0 made work in default 4.0x slower")
        assert answer["comparisons"][0]["fix"] == [f'pip install "{name}==1.1"']
        (second,) = built() - {first}
        assert first.is_dir() and second.is_dir()

        shell.json(*NIGHT, "--accept")
        (failed,) = night(pip=f"{name}>9", code=3)["failed"]
        assert name in failed["reason"]
        assert built() == {second} and second.is_dir() and not first.exists()


@pytest.mark.fast
def test_a_time_out_is_met_with_advice_that_the_task_can_take(shell):
    shell.write("work.py", "import time; time.sleep(600)")
    scenarios = [{"script": "work.py", "deadline": "0.2s"}]
    shell.write("m.yaml", {"environment": shell.here("here.yaml"), "scenarios": scenarios})
    (failed,) = shell.json(*NIGHT, code=3)["failed"]
    assert "key `deadline`" in failed["reason"] and "--" not in failed["reason"]
    (failed,) = shell.json("run", "--matrix", "m.yaml", code=3)["failed"]
    assert "`--deadline`" in failed["reason"]


def test_a_gate_does_not_pass_a_night_on_which_no_cell_could_run(shell):
    script(shell)
    shell.write("m.yaml", {"environment": {"limits": {"gpus": 99}}, "scenarios": ["work.py"]})
    answer = shell.json(*NIGHT, "--runtime", "local", "--fail-on", "new", code=3)
    assert statuses(answer) == {"default": "skipped"}
