from datetime import date
from types import SimpleNamespace

import pytest

from envlag.measure.cluster.parcels import Site
from envlag.model.errors import EngineLost
from envlag.model.matrix import Matrix
from envlag.model.nightly import Known, unrun
from envlag.model.progress import Progress
from envlag.workflows.nightly import cell, night
from envlag.workflows.nightly.cell_runs import CellRuns
from envlag.workflows.nightly.spreading import measure_there
from envlag.workflows.opening import Options
from tests.workflows.test_nightly_budget import job

WORK = """import os, random
assert not os.path.exists({flag!r}), "no good"
print("cost", float(os.environ.get("A", 1)) * random.uniform(1, 1.002))
"""


@pytest.fixture(scope="module")
def first(tmp_path_factory):
    """A cell's first night. Its script fails while the flag exists."""
    folder = tmp_path_factory.mktemp("nights")
    (folder / "code").mkdir()
    (folder / "code/work.py").write_text(WORK.format(flag=str(folder / "flag")))
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ENVLAG_TURN", str(folder / "turn"))
        accepted = cell.measure_cell(job(folder, "first", 1e-3), Progress()).tonight
    return SimpleNamespace(folder=folder, accepted=accepted, flag=folder / "flag")


def lose_engine(*_):
    raise EngineLost("The engine has gone.")


@pytest.mark.parametrize("said", ["no good", "The engine has gone."])
def test_a_slowdown_whose_repeat_fails_is_broken_and_not_refuted(first, monkeypatch, said):
    make = CellRuns.make

    def failing(self, task, name, *rest):
        if name.startswith("repeat"):
            first.flag.touch() if said == "no good" else lose_engine()
        return make(self, task, name, *rest)

    monkeypatch.setattr(CellRuns, "make", failing)
    outcome = cell.measure_cell(job(first.folder, said[:2], 600, first.accepted, A="4"), Progress())
    first.flag.unlink(missing_ok=True)
    (each,) = outcome.record.scenarios
    assert each.status == "broken" and "could not be checked" in each.reason and said in each.reason


def test_a_lost_engine_is_the_hosts_fault_and_not_the_accepted_locks(first, monkeypatch, tmp_path):
    monkeypatch.setattr(cell._Work, "_build", lambda self, side: side is self.tonight or lose_engine())
    changed = job(first.folder, "lost", 600, first.accepted, A="4")
    assert cell.measure_cell(changed, Progress()).record.problem == "The engine has gone."
    with pytest.raises(EngineLost):  # at which the runner leaves, and another host gets the cell
        measure_there(changed, Site(tmp_path, changed.folder), Progress())


def test_a_replay_of_an_earlier_night_does_not_make_a_known_regression_new(first, tmp_path):
    usual, given = job(first.folder, "default", 1), []
    matrix = Matrix(name="m", cells=(usual.cell,), scenarios=usual.scenarios)
    since, accepted = date(2025, 4, 15), first.accepted
    known = Known(
        scenario="work", metric="time", code="", accepted=accepted.identity, slow=accepted, since=since
    )

    def replay(day, *found):
        def work(jobs, _):
            given.append([each.since for each in jobs[0].known])
            yield unrun(jobs[0], "skipped", "").model_copy(update={"tonight": accepted, "known": found})

        night.nightly(matrix, night.Settings(Options(), tmp_path, as_of=day), Progress(), work)

    replay(since, known)
    replay(date(2025, 3, 1))
    replay(date(2025, 6, 15))
    replay(date(2025, 6, 16))
    assert given == [[], [], [since], []]
