"""Which way of launching a round is chosen, and that each gives real launches their own costs."""

import sys
from datetime import UTC, datetime
from types import SimpleNamespace

import pytest

from envlag.measure import methods, work
from envlag.measure.code import follows_the_clock
from envlag.model.environment import Environment, Existing, Limits
from envlag.model.scenario import Scenario
from envlag.model.trial import Outcome, Phase, Trial
from envlag.runtimes.local import LocalRuntime
from envlag.runtimes.trials import Ready
from envlag.store.runs import RunFolder
from tests.bare import PYTHON

ONE_THREAD = {"cpu": 2, "main_cpu": 2, "queued": 0}
THREADS = {"cpu": 3.9, "main_cpu": 0.2, "queued": 0, "idle": 0}
WAITS = {"cpu": 0.1, "main_cpu": 0.1, "queued": 0, "idle": 0.95}
EPOCHS = "".join(f"Epoch {n}: loss {1 / n}\n" for n in range(1, 9))
PHASES = tuple(Phase(name="p", start=n / 1000, seconds=0.001, work=1) for n in range(200))


@pytest.fixture
def script(tmp_path):
    def script(code="", **keys):
        (tmp_path / "s.py").write_text(code)
        return Scenario(name="s", folder=tmp_path, script="s.py", **keys)

    return script


def chosen(code, usage, log="", other=Environment(), method=None, thread=None, others=None):  # noqa: B008
    plan = SimpleNamespace(method=method, metric="time", thread=thread)
    sides = [
        SimpleNamespace(runtime=SimpleNamespace(name="local"), environment=e) for e in (Environment(), other)
    ]
    where = {"number": 1, "scenario": "s", "cell": "a", "purpose": "warmup", "started": datetime.now(UTC)}
    outcomes = (Outcome(**{"ending": "done", "wall": 2} | each) for each in (usage, others or usage))
    plain = [Trial(elapsed=2, outcome=outcome, printed=work.printed(log), **where) for outcome in outcomes]
    return methods.choose(plan, code, sides, plain) if methods.has_a_choice(plan, code) else methods.Way()


@pytest.mark.parametrize(
    ("usage", "log", "way"),
    [
        (ONE_THREAD, "", ("duet", None, 1)),
        ({"cpu": 0.8, "main_cpu": 0.8, "queued": 1.2}, EPOCHS, ("duet", None, 1)),
        ({"wall": 0.12, "cpu": 0.08, "main_cpu": 0.08, "queued": 0.01}, "", ("duet", None, 1)),
        (THREADS, EPOCHS, ("turns", "(?i)epoch.*loss", 1)),
        (THREADS | {"phases": PHASES}, "", ("turns", None, 50)),
        (THREADS | {"phases": PHASES, "idle": 0.3}, "", ("whole", None, 1)),
        (THREADS, "done", ("whole", None, 1)),
        (THREADS, EPOCHS * 500, ("whole", None, 1)),
        (WAITS, EPOCHS, ("whole", None, 1)),
        (ONE_THREAD | {"peak_memory": 1 << 50}, "", ("whole", None, 1)),
        ({"cpu": 2}, "", ("whole", None, 1)),
    ],
    ids=range(11),
)
def test_the_method_follows_from_a_plain_launch(script, usage, log, way):
    assert chosen(script(), usage, log) == (*way, False)


@pytest.mark.parametrize(
    ("first", "usage", "crowded"),
    [
        (Phase(name="warm-up", start=3, seconds=1), THREADS, True),
        (Phase(name="warm-up", start=3, seconds=1), WAITS, True),
        (Phase(name="warm-up", start=1, seconds=1), THREADS, False),
        (Phase(name="import", start=3, seconds=1), THREADS, False),
        (Phase(name="warm-up", start=3, seconds=1), THREADS | {"peak_memory": 1 << 50}, False),
    ],
    ids=["turns", "whole", "short", "no warm-up", "no memory"],
)
def test_long_start_ups_overlap_where_a_warm_up_ends_them(script, first, usage, crowded):
    steady = [phase.but(start=4 + phase.start) for phase in PHASES]
    assert chosen(script(), usage | {"phases": (first, *steady)}).crowded == crowded


@pytest.mark.parametrize(
    ("later", "start_together", "crowded"),
    [(4, None, True), (6, None, False), (4, False, False), (6, True, True)],
)
def test_start_ups_overlap_where_they_are_alike_or_a_thread_allows_it(script, later, start_together, crowded):
    one, other = (
        THREADS | {"phases": (Phase(name="warm-up", start=at, seconds=1), PHASES[0])} for at in (3, later)
    )
    thread = None if start_together is None else SimpleNamespace(start_together=start_together)
    assert chosen(script(), one, thread=thread, others=other).crowded == crowded


@pytest.mark.parametrize("limits", [{"cpus": 1}, {"cores": 1}, {"gpus": 1}])
def test_limits_that_sharing_would_bend_leave_whole_launches(script, limits):
    assert chosen(script(), ONE_THREAD, EPOCHS, Environment(limits=Limits(**limits))).method == "whole"


@pytest.mark.parametrize(
    ("usage", "forced", "method"),
    [(ONE_THREAD, "duet", "duet"), (THREADS, "duet", "whole"), (THREADS, None, "turns")],
)
def test_a_command_whose_child_does_the_work_shares_no_core(tmp_path, usage, forced, method):
    code = Scenario(name="s", folder=tmp_path, command=("bash", "run.sh"))
    assert chosen(code, usage, EPOCHS, method=forced).method == method


def test_a_script_that_is_timed_by_its_own_clock_is_launched_whole(script):
    assert chosen(script(rate=r"(\d+) it/s"), ONE_THREAD, EPOCHS).method == "whole"
    assert chosen(script("while time.time() < end: pass"), ONE_THREAD, EPOCHS).method == "whole"


def test_the_user_can_name_the_mark_and_the_method(script):
    assert chosen(script(mark="^Epoch"), THREADS, EPOCHS).mark == "^Epoch"
    assert chosen(script(), WAITS, EPOCHS, method="turns").method == "turns"
    assert chosen(script(), ONE_THREAD, method="whole").method == "whole"


@pytest.mark.parametrize(
    ("code", "follows"),
    [
        ("t = time.perf_counter()\nwork()\nprint(time.perf_counter() - t)\nif n < 3: time.sleep(1)", False),
        ("while time.process_time() < 2: pass", False),
        ("from time import monotonic as m\nwhile m() < 9: pass", True),
        ("a = time.time()\nself.used = a - b\nif self.used > 5: stop()", True),
    ],
)
def test_code_that_compares_times_follows_the_clock(script, code, follows):
    assert follows_the_clock(script(code)) == follows


def test_a_duet_is_biased_where_work_fills_the_time_or_waits_for_the_other_side():
    plain = Outcome(ending="done", wall=1, main_cpu=1)

    def is_biased(**keys):
        launched = SimpleNamespace(outcome=Outcome(ending="done", **keys))
        return methods.is_biased(methods.Way("duet"), [launched], [SimpleNamespace(outcome=plain)])

    assert not is_biased(wall=1, main_cpu=1, queued=1) and not is_biased(wall=0.6, main_cpu=0.6, queued=0.1)
    assert is_biased(wall=0.62, main_cpu=0.62, queued=0.62)
    assert not is_biased(wall=0.7, main_cpu=0.7, queued=0.7)
    assert is_biased(wall=0.5, main_cpu=0.5, queued=0.5) and is_biased(wall=2, main_cpu=1, queued=0)


def compare(shell, code, *flags):
    shell.write("s.py", code)
    sides = [shell.here(f"{n}.yaml", env={"N": str(n), "SHARED": str(shell.folder.parent)}) for n in (1, 3)]
    return shell.json(
        "compare", "--baseline", sides[0], "--candidate", sides[1], "--scenario", "s.py", *flags
    )


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux says how long a thread had no core")
def test_a_duet_shares_one_core_and_counts_no_waiting_for_it(shell):
    code = "import os, time\nwhile time.process_time() < 0.15 * int(os.environ['N']): pass\n"
    answer = compare(shell, code + "print(len(os.sched_getaffinity(0)), 'core')", "--method", "duet")
    # It uses a set amount of CPU time, so no load on the host can move this.
    assert (answer["method"], answer["verdict"]) == ("duet", "slower") and 2.3 < answer["ratio"] < 3.5
    assert (shell.folder / answer["run_dir"] / "trials/0003.log").read_text() == "1 core\n"


def test_in_turns_no_side_gets_ahead_of_the_other(shell):
    code = """
import os, time
from envlag_trial import phase
for step in range(4):
    with phase("step", work=1), open(os.environ["SHARED"] + "/order", "a") as order:
        order.write(str(step))
        time.sleep(0.06)
"""
    answer = compare(shell, code, "--budget", "1ms", "--method", "turns")
    assert (answer["method"], answer["rounds"], answer["samples"]) == ("turns", 2, 8)
    assert (shell.folder.parent / "order").read_text() == "0123" * 2 + "00112233" * 2


def test_sides_that_cannot_run_at_once_are_launched_whole(shell):
    code = """
import fcntl, os, time
from envlag_trial import phase
fcntl.flock(held := open(os.environ["SHARED"] + "/lock", "w"), fcntl.LOCK_EX | fcntl.LOCK_NB)
for step in range(2):
    with phase("step", work=1):
        time.sleep(0.06)
"""
    answer = compare(shell, code, "--budget", "1ms", "--method", "turns")
    assert (answer["method"], answer["rounds"], answer["failed"], answer["launches"]) == ("whole", 2, [], 8)
    assert any("`--method turns` could not be used" in notice for notice in answer["notices"])


def test_a_script_that_waits_for_its_loader_is_launched_whole(shell):
    code = """
import queue, threading, time
from envlag_trial import phase
batches = queue.Queue(1)
threading.Thread(target=lambda: [(time.sleep(0.1), batches.put(n)) for n in range(4)]).start()
for step in range(4):
    with phase("step", work=1):
        batches.get()
"""
    assert compare(shell, code, "--budget", "1ms")["method"] == "whole"


SELF_WARMING = """
import os, time
from envlag_trial import phase
for step in range(8):
    with phase("step", work=1), open(os.environ["SHARED"] + "/order", "a") as order:
        order.write(os.environ["N"])
        end = time.process_time() + 0.16
        while time.process_time() < end: pass
        time.sleep({wait})
"""


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux says whether a thread runs")
@pytest.mark.parametrize(("wait", "method"), [(0, "turns"), (0.1, "whole")])
def test_without_a_warm_up_the_first_steps_decide_whether_a_round_takes_turns(shell, wait, method):
    shell.write("main.py", SELF_WARMING.format(wait=wait))
    shell.write("scenario.yaml", {"phases": True})
    sides = [shell.here(f"{n}.yaml", env={"N": str(n), "SHARED": str(shell.folder.parent)}) for n in (1, 3)]
    flags = "--baseline", sides[0], "--candidate", sides[1], "--scenario", "scenario.yaml", "--budget", "1ms"
    first, second = RunFolder(shell.folder / shell.json("compare", *flags)["run_dir"]).trials()[:2]
    assert (first.method, first.round, second.method, second.round) == (method, 1, method, 1)
    order = (shell.folder.parent / "order").read_text()
    assert len(set(order[:8])) == (2 if method == "turns" else 1)


SLOW_TO_START = """
import os, time
from envlag_trial import phase
def note(letter):
    with open(os.environ["SHARED"] + "/order", "a") as order:
        order.write(letter)
note("s")
time.sleep(2.5)
with phase("warm-up"):
    note("w")
with phase("all", work=1):
    note("(")
    time.sleep(0.3)
    note(")")
"""


def test_later_rounds_start_up_at_once_and_work_alone(shell):
    shell.write("main.py", SLOW_TO_START)
    shell.write("scenario.yaml", {"phases": True})
    sides = [shell.here(f"{n}.yaml", env={"N": str(n), "SHARED": str(shell.folder.parent)}) for n in (1, 3)]
    flags = "--baseline", sides[0], "--candidate", sides[1], "--scenario", "scenario.yaml", "--budget", "1ms"
    trials = RunFolder(shell.folder / shell.json("compare", *flags)["run_dir"]).trials()
    assert (shell.folder.parent / "order").read_text() == "sw()" * 2 + "ssww()()"
    assert [trial.outcome.value("startup") is None for trial in trials] == [False, False, True, True]
    assert all(trial.method == "whole" and trial.outcome.cost >= 0.3 for trial in trials)


def test_a_launch_is_ended_once_its_side_is_plain(script):
    code = script(
        "import time\nfrom envlag_trial import phase\nfor step in range(600):\n"
        "    with phase('step', work=1): time.sleep(0.2)"
    )
    place = (runtime := LocalRuntime()).open(Existing(kind="python", name=str(PYTHON)))[0]
    race = SimpleNamespace(marks=[1, 2, 4, 600], projected=lambda splits: 7 if len(splits) > 2 else None)
    launched = methods.until_plain(Ready(runtime, place, Environment()), code, 60, race)
    assert (launched.outcome.ending, launched.projected, list(launched.splits)) == (
        "stopped",
        7,
        [1, 2, 3, 4],
    )
