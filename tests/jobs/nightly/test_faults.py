from datetime import date
from types import SimpleNamespace

import pytest

from envlag.jobs.nightly import cell, stages
from envlag.jobs.nightly.scenarios import CellRuns
from envlag.jobs.nightly.settings import Settings
from envlag.measure import preparation
from envlag.measure.cluster.parcels import Site
from envlag.measure.options import Options
from envlag.model.environment import Environment
from envlag.model.errors import CannotRunHere, DiskFull, EngineLost
from envlag.model.lock import Lock
from envlag.model.matrix import Cell, Matrix
from envlag.model.nightly import Known, Snapshot, unrun
from envlag.model.progress import Progress
from envlag.runtimes.local import LocalRuntime
from envlag.store.nights import State
from tests.jobs.nightly.test_budget import job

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
@pytest.mark.slow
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


@pytest.mark.parametrize("fault", [EngineLost, DiskFull])
def test_the_hosts_fault_is_not_the_accepted_locks(first, monkeypatch, tmp_path, fault):
    def build(self, side):
        if side is not self.tonight:
            raise fault("The host's.")

    monkeypatch.setattr(cell._Work, "_build", build)
    changed = job(first.folder, "lost", 600, first.accepted, A="4")
    assert cell.measure_cell(changed, Progress()).record.problem == "The host's."
    with pytest.raises(fault):  # at which the runner leaves, and another host gets the cell
        stages.measure_there(changed, Site(tmp_path, changed.folder), Progress())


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

        stages.measure_night(Settings(matrix, Options(), tmp_path, as_of=day), Progress(), work)

    replay(since, known)
    replay(date(2025, 3, 1))
    replay(date(2025, 6, 15))
    replay(date(2025, 6, 16))
    assert given == [[], [], [since], []]


@pytest.mark.parametrize(("driver_runs", "status"), [(("accepted",), "broken"), ((), "skipped")])
def test_a_lock_that_has_outgrown_the_driver_is_broken(driver_runs, status, monkeypatch, tmp_path):
    def lock(name):
        return Lock(platform=LocalRuntime().platform, python="3.11.9", notes=(name,))

    def check_driver(_, versions):
        if next(iter(versions)) not in driver_runs:
            raise CannotRunHere("CUDA 13.0 needs driver 580.")

    monkeypatch.setattr(preparation, "lock_for", lambda *_, **__: lock("tonight"))
    monkeypatch.setattr(preparation.cuda_builds, "of_lock", lambda lock: {"torch": lock.notes[0]})
    monkeypatch.setattr(preparation, "_check_driver", check_driver)
    accepted = Snapshot(day=date(2025, 1, 1), environment=Environment(), lock=lock("accepted"))
    plain = {"cell": Cell(name="it", environment=Environment()), "runtime": "local"}
    record = cell.measure_cell(job(tmp_path, "it", 1, accepted).model_copy(update=plain), Progress()).record
    assert record.scenarios[0].status == status and "needs driver 580" in record.problem


def test_the_states_record_of_an_error_has_no_login_and_no_path_of_the_host(first, tmp_path):
    usual = job(first.folder, "default", 1)
    error = "No answer from https://me:hunter2@example.org/simple, for /home/example/secret-project/a.whl"

    def work(jobs, _):
        yield unrun(jobs[0], "broken", error)

    matrix = Matrix(name="m", cells=(usual.cell,), scenarios=usual.scenarios)
    stages.measure_night(Settings(matrix, Options(), tmp_path), Progress(), work)
    (text,) = (file.read_text() for file in State.of(tmp_path, "m").night_files())
    assert "No answer" in text and "hunter2" not in text and "secret-project" not in text
