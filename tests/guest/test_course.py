from types import SimpleNamespace

from envlag.guest import course
from envlag.model.scenario import Scenario
from envlag.model.trial import SeenLimits
from envlag.runtimes import outcomes
from envlag.runtimes.runtime import Exit


def test_a_pause_counts_neither_for_the_clock_that_deadlines_use_nor_for_a_phase(monkeypatch, tmp_path):
    now = [100.0]
    monkeypatch.setattr(course, "time", SimpleNamespace(perf_counter=lambda: now[0], time=lambda: 5000.0))
    monkeypatch.setattr(
        course, "os", SimpleNamespace(killpg=lambda *_: None, write=lambda _, text: len(text))
    )
    monkeypatch.setattr(course, "signal_all", lambda *_: set())
    monkeypatch.setattr(course.Course, "_listen", lambda _: None)
    followed = course.Course(turns=False)
    followed.follow(0, None)
    for seconds, command in [(2, "pause"), (50, "resume"), (1, "pause"), (20, "resume"), (3, "end")]:
        now[0] += seconds
        followed._obey(command)
    assert (followed.running(), followed.pauses) == (6, [(2, 50), (53, 20)])

    usual = dict.fromkeys(("exit_code", "pid", "lines_wanted", "cpu", "others_cpu", "peak_memory"), 0)
    usual |= dict.fromkeys(("usage", "libraries", "missing_imports", "left_running"), ())
    record = outcomes.Record(
        ended_by="exit", began=5000, wall=6, pauses=followed.pauses, exit_at="", limits=SeenLimits(), **usual
    )
    phase = {"kind": "phase", "name": "train", "work": 1, "unit": "step"}
    sent = [phase | {"start": 5001, "seconds": 73}, phase | {"start": 5074, "seconds": 1}]
    outcome = outcomes.interpret(Scenario(name="it", folder=tmp_path), record, sent, Exit(), "", None)
    assert [(each.start, each.seconds) for each in outcome.phases] == [(1, 3), (4, 1)]
    assert (outcome.paused, record.running(5060)) == (70, (3, True))
