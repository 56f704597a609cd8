import os
import sys
import textwrap
import venv

import psutil
import pytest

from envlag.model.environment import Environment, Existing, Limits
from envlag.model.errors import CannotRunHere
from envlag.model.scenario import Scenario
from envlag.runtimes import hardware
from envlag.runtimes.local import LocalRuntime
from envlag.runtimes.trials import Ready
from tests import real

MIB = 1024**2


@pytest.fixture(scope="module", params=["local", *real.CONTAINERS])
def ready(request):
    if request.param != "local":
        return real.bundled("blas", "openblas", request.param)[0]
    runtime = LocalRuntime()
    return Ready(runtime, runtime.open(Existing(kind="python", name=sys.executable))[0], Environment())


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "my projé").mkdir()
    return tmp_path / "my projé"


@pytest.fixture
def launch(ready, folder):
    def launch(code, environment=None, deadline=60, profile=False, **keys):
        (folder / "main.py").write_text(textwrap.dedent(code))
        scenario = Scenario(name="it", folder=folder, script="main.py", **keys)
        return Ready(ready.runtime, ready.place, environment or Environment()).launch(
            scenario, deadline, profile=profile
        )

    return launch


@pytest.fixture
def isolated(ready):
    if not getattr(ready.runtime, "isolates", True):
        pytest.skip("this host allows no namespaces")


def test_a_plain_scripts_cost_is_its_wall_time_and_its_arguments_arrive_whole(launch):
    done = launch("import sys; print(sys.argv[1:])", args=("a b", "$(id)", "--json"))
    assert done.outcome.ending == "done"
    assert done.outcome.cost == done.outcome.wall > 0
    assert done.log == "['a b', '$(id)', '--json']\n"


def test_a_crash_is_no_sample_and_shows_the_end_of_its_log(launch):
    outcome = launch("raise ValueError('the reason')").outcome
    assert (outcome.ending, outcome.exit_code, outcome.value("time")) == ("failed", 1, None)
    assert outcome.reason.endswith("ValueError: the reason")


def test_a_script_that_forks_and_hangs_ends_at_its_deadline_and_leaves_nothing(launch):
    code = """
        import subprocess, sys, time
        subprocess.Popen([sys.executable, "-c", "import time; time.sleep(987654)"], start_new_session=True)
        time.sleep(600)
    """
    assert launch(code, deadline=1).outcome.ending == "timed_out"
    assert not [
        p
        for p in psutil.process_iter(["cmdline"])
        if "import time; time.sleep(987654)" in (p.info["cmdline"] or ())
    ]


def test_only_declared_variables_arrive(launch, monkeypatch):
    monkeypatch.setenv("SHELLS_OWN", "1")
    done = launch(
        "import os; print(os.getenv('SHELLS_OWN'), os.getenv('GIVEN'))", Environment(env={"GIVEN": "a'b"})
    )
    assert done.log == "None a'b\n"


def test_a_script_reads_and_writes_beside_itself_without_changing_the_users_files(launch, folder):
    (folder / "data").mkdir()
    (folder / "data/kept.txt").write_text("original")
    (folder / "helper.py").write_text("WORD = 'imported'")
    code = """
        import helper
        print(helper.WORD, open("data/kept.txt").read())
        open("data/kept.txt", "w").write("changed")
        open("new.txt", "w").write("new")
    """
    done = launch(code)
    assert (done.outcome.ending, done.log) == ("done", "imported original\n")
    assert (folder / "data/kept.txt").read_text() == "original"
    assert sorted(path.name for path in folder.iterdir()) == ["data", "helper.py", "main.py"]


@pytest.mark.usefixtures("isolated")
def test_large_files_and_mounts_are_readable_and_read_only(launch, folder, tmp_path):
    with (folder / "large.bin").open("wb") as file:
        file.truncate(100 * MIB)
    (tmp_path / "set").mkdir()
    (tmp_path / "set/rows.csv").write_text("1,2")
    code = """
        import errno, os
        for path in ("large.bin", "/data/set/rows.csv"):
            try:
                open(path, "a")
            except OSError as error:
                print(os.path.getsize(path), errno.errorcode[error.errno])
    """
    done = launch(code, Environment(mounts={str(tmp_path / "set"): "/data/set"}))
    assert done.log == f"{100 * MIB} EROFS\n3 EROFS\n"


@pytest.mark.usefixtures("isolated")
def test_there_is_no_route_out_and_the_host_name_resolves(launch):
    code = """
        import socket
        print(open("/proc/net/route").readlines()[1:], socket.gethostbyname(socket.gethostname()))
    """
    assert launch(code).log == "[] 127.0.0.1\n"


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux shows the process tree")
def test_cpu_and_memory_cover_processes_that_are_never_waited_for(launch):
    code = """
        import subprocess, sys, time
        child = '''if True:
            import time
            held = b"x" * (100 << 20)
            while time.process_time() < 0.4: pass
            print(flush=True); time.sleep(60)'''
        children = [subprocess.Popen([sys.executable, "-c", child], stdout=subprocess.PIPE) for _ in range(2)]
        for each in children: each.stdout.readline()
        time.sleep(2.2)
    """
    outcome = launch(code).outcome
    assert outcome.cpu >= 0.8
    assert 200 * MIB < outcome.peak_memory < 300 * MIB
    assert max(point.memory for point in outcome.usage) > 200 * MIB


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux applies the limit")
def test_filling_the_memory_limit_is_out_of_memory(launch):
    code = "import time; held = b'x' * (400 << 20); time.sleep(30)"
    assert launch(code, Environment(limits=Limits(memory=100 * MIB))).outcome.ending == "out_of_memory"


@pytest.mark.usefixtures("isolated")
def test_limits_are_recorded_as_seen_inside(launch, ready):
    for key, value in {"cores": 1, "shm": 128 * MIB, "cpus": 0.5}.items():
        environment = Environment(limits=Limits(**{key: value}))
        try:
            ready.runtime.admit(environment)
        except CannotRunHere as refusal:
            assert f"limits.{key}" in refusal.what and key != "cores" and ready.runtime.name != "docker"
        else:
            assert getattr(launch("", environment).outcome.limits, key) == value


@pytest.mark.skipif(len(hardware.usable_cores()) < 2 or sys.platform != "linux", reason="it needs two cores")
def test_a_trial_keeps_to_the_cores_of_a_slurm_job_bound_or_not(launch, monkeypatch):
    code, cores = "import os; print(*os.sched_getaffinity(0))", hardware.usable_cores()
    os.sched_setaffinity(0, cores[-1:])
    try:
        assert launch(code).log == f"{cores[-1]}\n"
    finally:
        os.sched_setaffinity(0, cores)
    monkeypatch.setenv("SLURM_CPUS_ON_NODE", "1")
    for job in (0, 1):
        monkeypatch.setenv("SLURM_JOB_ID", str(job))
        assert launch(code).log == f"{cores[job]}\n"


@pytest.mark.parametrize(
    "message",
    [
        "InvalidCxxCompiler: No working C++ compiler found in torch._inductor.config.cpp.cxx: (None, 'g++')",
        "RuntimeError: Failed to find C compiler. Please specify via CC environment variable.",
    ],
)
def test_a_script_that_finds_no_compiler_is_told_the_line_to_add(launch, message):
    assert "Add `conda: [gcc, gxx]`" in launch(f"raise SystemExit({message!r})").outcome.reason


def test_only_an_existing_python_gets_the_callers_library_path(launch, ready, monkeypatch):
    monkeypatch.setenv("LD_LIBRARY_PATH", "/callers")
    code = "import os; print(os.getenv('LD_LIBRARY_PATH'))"
    assert ("/callers" in launch(code).log) != ready.place.ours
    assert launch(code, Environment(env={"LD_LIBRARY_PATH": "/declared"})).log == "/declared\n"


def test_an_endless_script_is_ended_at_the_nth_line_and_its_first_number_is_warm_up(launch):
    code = """
        import itertools, time
        for rate in itertools.chain(["1", "1,000", "2e3", "4000.0"], itertools.repeat("9")):
            print(f"\\x1b[32m{rate} steps/s\\x1b[0m")
            time.sleep(0.01)
    """
    outcome = launch(code, rate=r"^(\S+) steps/s", until="steps", count=4).outcome
    assert (outcome.ending, outcome.unit) == ("done", "1/rate")
    assert outcome.cost == pytest.approx((1 / 1000 + 1 / 2000 + 1 / 4000) / 3)


def test_a_line_that_cannot_be_read_is_quoted_without_its_secrets(launch):
    code = "import os; print('took 1.2.3 with', os.environ['API_TOKEN'])"
    outcome = launch(code, Environment(env={"API_TOKEN": "hunter2hunter2"}), cost=r"took (\S+)").outcome
    assert outcome.ending == "failed" and "It printed `took 1.2.3 with" in outcome.reason
    assert "hunter2" not in outcome.reason


def test_for_ends_a_script_and_keeps_what_it_had_not_flushed(launch):
    outcome = launch("import time; print('loss 7'); time.sleep(600)", cost=r"loss (\d+)", duration=3).outcome
    assert (outcome.ending, outcome.cost) == ("done", 7)


@pytest.mark.parametrize(
    ("keys", "reason"),
    [
        ({"cost": "took (.+)"}, "Nothing in its output matches"),
        ({"cost": "loss (.+)"}, "above zero"),
        ({"until": "loss", "count": 3}, "after 1 of the 3 lines"),
        ({"phases": True}, "no phase"),
    ],
)
def test_a_script_that_gives_no_cost_has_failed(launch, keys, reason):
    outcome = launch("print('loss 0')", **keys).outcome
    assert outcome.ending == "failed"
    assert reason in outcome.reason


def test_phases_give_steady_seconds_per_unit_of_work(launch):
    code = """
        from envlag_trial import params, phase
        with phase("import"): pass
        with phase("train", unit="frame") as train: train.work = params()["frames"]
    """
    outcome = launch(code, Environment(params={"frames": 8}), params={"frames": 1}, phases=True).outcome
    assert [phase.name for phase in outcome.phases] == ["import", "train"]
    assert (outcome.unit, outcome.cost) == ("s/frame", outcome.phases[1].seconds / 8)


def test_a_flood_of_output_keeps_its_start_and_its_end(launch):
    log = launch("print('first'); print('x' * 30_000_000); print('last')").log
    assert log.startswith("first\n") and log.endswith("last\n") and "bytes left out" in log
    assert len(log) < 1.1 * MIB


def test_the_blas_is_recorded_in_each_process_that_imports_numpy(launch, ready):
    code = """
        import numpy, os, subprocess, sys
        subprocess.run([sys.executable, "-c", "import numpy"], env=dict(os.environ, OMP_NUM_THREADS="1"))
    """
    driver, child = launch(code).outcome.processes
    assert (driver.role, driver.omp_num_threads, child.role, child.omp_num_threads) == (
        "driver",
        None,
        "child",
        "1",
    )
    assert driver.blas == child.blas in (("openblas",) if ready.place.ours else ("pip", "accelerate"))


def test_the_environments_own_sitecustomize_still_runs(launch, folder):
    (folder / "site").mkdir()
    (folder / "site/sitecustomize.py").write_text("print('theirs')")
    assert launch("", Environment(env={"PYTHONPATH": "site"})).log == "theirs\n"


def test_a_profiled_launch_shows_modules_variables_and_stacks(launch):
    code = """
        import colorsys, os, time
        os.getenv("KNOB"); os.environ.copy()
        def spin():
            while time.process_time() < 1.5: sum(range(1000))
        spin()
    """
    profile = launch(code, Environment(env={"KNOB": "1", "UNREAD": "1"}), profile=60).profile
    assert "colorsys" in profile.modules
    assert profile.variables["KNOB"] == ("__main__",) and "UNREAD" not in profile.variables
    assert any("spin (main.py)" in stack for stack in profile.stacks) or "ermi" in profile.missing


def test_a_profiler_that_has_used_its_allowance_lets_go_and_the_script_goes_on(launch, isolated):
    code = """
        import os, time
        def profilers():
            names = (f"/proc/{pid}/comm" for pid in os.listdir("/proc") if pid.isdigit())
            return os.popen(f"cat {' '.join(names)} 2>/dev/null").read().count("py-spy")
        while profilers(): sum(range(10**6))
        time.sleep(0.5)
        import colorsys
        raise ValueError("late")
    """
    done = launch(code, profile=0.01)
    assert done.outcome.reason.endswith("ValueError: late") and "colorsys" in done.profile.modules
    assert 0 < done.profile.extent < 1 or "ermi" in done.profile.missing


def test_source_that_a_traceback_or_a_warning_quotes_is_not_the_scripts_output(launch):
    code = """
        import warnings
        def step(): raise ValueError("no iteration")
        warnings.warn("old"); label = "iteration"
        print("iteration", step())
    """
    outcome = launch(code, until="iteration").outcome
    assert (outcome.ending, outcome.exit_code) == ("failed", 1)


def test_a_group_inside_the_numbers_group_is_part_of_it(launch):
    assert launch("print('p95 latency 2.5')", cost=r"p95 latency (\d+(\.\d+)?)").outcome.cost == 2.5


def test_a_venv_beside_the_script_gets_bytecode_and_is_not_written_to(folder):
    venv.create(folder / ".venv")
    (site,) = folder.glob(".venv/lib/*/site-packages")
    (site / "library.py").touch()
    (folder / "main.py").write_text("import library, os; print(os.path.exists(library.__cached__))")
    runtime, before = LocalRuntime(), set(folder.rglob("*"))
    (place,) = runtime.open(Existing(kind="python", name=str(folder / ".venv/bin/python")))
    scenario = Scenario(name="it", folder=folder, script="main.py")
    assert Ready(runtime, place, Environment()).launch(scenario, 60).log == "True\n"
    assert set(folder.rglob("*")) == before


def test_a_shim_is_asked_for_its_python_in_the_callers_environment(tmp_path, monkeypatch):
    monkeypatch.setenv("CHOSEN", sys.executable)
    (tmp_path / "shim").write_text('#!/bin/sh\nexec "$CHOSEN" "$@"\n')
    (tmp_path / "shim").chmod(0o755)
    assert (
        LocalRuntime().open(Existing(kind="python", name=str(tmp_path / "shim")))[0].python == sys.executable
    )


def test_a_child_that_outlives_the_script_is_named_and_a_helper_is_not(launch):
    code = """
        import multiprocessing.resource_tracker, subprocess
        multiprocessing.resource_tracker.ensure_running()
        subprocess.Popen(["sleep", "600"], start_new_session=True)
        zombie = subprocess.Popen(["sleep", "0"])
        import os; os.waitid(os.P_PID, zombie.pid, os.WEXITED | os.WNOWAIT)
    """
    outcome = launch(code).outcome
    assert (outcome.ending, outcome.left_running, outcome.exit_at) == ("done", ("sleep",), "")


def test_a_script_that_envlag_ends_has_not_left_early_and_keeps_its_missing_imports(launch):
    code = """
        import subprocess, time
        try: import no_such_accelerator
        except ImportError: pass
        subprocess.Popen(["sleep", "600"])
        print("cost 1 cost 2"); time.sleep(600)
    """
    outcome = launch(code, until="cost", cost=r"cost (\d)").outcome
    assert (outcome.exit_at, outcome.left_running, outcome.matches) == ("", (), 2)
    assert outcome.missing_imports == ("no_such_accelerator",)
