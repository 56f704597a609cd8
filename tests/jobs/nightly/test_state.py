from datetime import UTC, date, datetime, timedelta
from pathlib import Path

import pytest

from envlag.jobs.nightly import stages, view
from envlag.jobs.nightly.settings import Settings
from envlag.jobs.nightly.state import accept, remembered
from envlag.measure.options import Options
from envlag.model.environment import Environment
from envlag.model.errors import BadInput
from envlag.model.lock import Lock
from envlag.model.matrix import Cell, Matrix
from envlag.model.night import CellNight
from envlag.model.nightly import CellOutcome, Known, NightPlan, Snapshot, unrun
from envlag.model.progress import Progress
from envlag.render import markdown
from envlag.store.baselines import Baselines
from envlag.store.nights import State
from tests.jobs.nightly import made_up_nights

MATRIX = Matrix(name="m", cells=(Cell(name="it", environment=Environment()),), scenarios=())
PAST, EVENING = date(2025, 3, 1), datetime(2025, 6, 1, 20, tzinfo=UTC)


def snapshot(python, day=PAST):
    return Snapshot(day=day, environment=Environment(), lock=Lock(platform="linux-64", python=python))


def known(metric):
    return Known(scenario="work", metric=metric, code="", accepted="", slow=snapshot("3.11.0"), since=PAST)


def after(before, metric, minute, *found):
    started = EVENING + timedelta(minutes=minute)
    plan = NightPlan(started=started, matrix=MATRIX, state="state", metric=metric, budget=1)
    outcome = CellOutcome(record=CellNight(cell="it"), tonight=snapshot(f"3.11.{minute}"), known=found)
    return remembered(before, plan, outcome, f"night-{minute}")


@pytest.mark.parametrize("order", [1, -1], ids=["in order", "overtaken"])
def test_nightlies_at_once_with_different_metrics_keep_each_others_alarms(order):
    latest = None
    for metric, minute in [("time", 1), ("memory", 2)][::order]:
        latest = after(latest, metric, minute, known(metric))
    assert {each.metric: each.night for each in latest.known} == {"time": "night-1", "memory": "night-2"}
    assert latest.tonight.lock.python == "3.11.2"


def test_a_regression_that_has_gone_is_not_brought_back_by_a_night_that_began_earlier():
    gone = after(after(None, "time", 1, known("time")), "time", 3)
    assert gone.known == ()
    assert after(gone, "time", 2, known("time")) == gone
    assert after(gone, "memory", 4, known("time")).known == ()


def test_a_replay_on_a_live_state_is_accepted_only_by_its_date(tmp_path):
    baselines = Baselines(State.of(tmp_path, "m"))

    def measure(python, day=None, *found):
        def work(jobs, _):
            left = {"tonight": snapshot(python, jobs[0].day), "known": found}
            yield unrun(jobs[0], "skipped", "").model_copy(update=left)

        stages.measure_night(Settings(MATRIX, Options(), tmp_path, as_of=day), Progress(), work)

    def accepted(day=None):
        accept(MATRIX, tmp_path, day)
        return baselines.accepted("it").lock.python

    measure("3.11.1")
    measure("3.11.2")
    measure("3.11.0", PAST, known("time"))
    assert baselines.latest("it").known == ()
    assert accepted() == "3.11.2"
    assert accepted(PAST) == "3.11.0"
    measure("3.11.3")
    with pytest.raises(BadInput, match="not 2025-03-01"):
        accepted(PAST)


def test_a_replay_says_how_to_accept_its_own_lock():
    def next_step(night):
        return markdown.render(view.blocks(night, Path()))

    assert "--accept --as-of 2025-03-01`" in next_step(made_up_nights.night(0, ratio=2, as_of=PAST))
    assert "--accept`" in next_step(made_up_nights.night(0, ratio=2))


@pytest.mark.parametrize(
    ("before", "edited", "place"), [('"share":1.0', '"share":NaN', "share"), (":00Z", ":00", "started")]
)
def test_a_value_that_would_crash_a_later_night_is_named_when_read(tmp_path, before, edited, place):
    baselines = Baselines(State.of(tmp_path, "m"))
    alarm = known("time").model_copy(update={"causes": (made_up_nights.SCIPY,)})
    baselines.write_latest("it", after(None, "time", 1, alarm))
    (file,) = tmp_path.glob("m/latest/*.json")
    file.write_text(file.read_text().replace(before, edited))
    with pytest.raises(BadInput, match=f"damaged at .*{place}"):
        baselines.latest("it")
