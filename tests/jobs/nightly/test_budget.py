import sys
from datetime import date

import pytest

from envlag.jobs.nightly import stages
from envlag.jobs.nightly.cell import measure_cell
from envlag.model.environment import Environment, Existing
from envlag.model.matrix import Cell
from envlag.model.nightly import CellJob, unrun
from envlag.model.progress import Progress
from envlag.model.scenario import Scenario


def job(folder, name, budget, accepted=None, **env):
    environment = Environment(existing=Existing(kind="python", name=sys.executable), env=env)
    return CellJob(
        cell=Cell(name=name, environment=environment),
        scenarios=(Scenario(name="work", folder=folder / "code", script="work.py", cost=r"cost (\S+)"),),
        day=date(2025, 1, 1),
        accepted=accepted,
        budget=budget,
        folder=folder / name,
    )


def test_every_cell_gets_its_share_before_what_is_left_goes_to_causes_and_then_verdicts(
    tmp_path, monkeypatch
):
    needs = {"noisy": (1000, "verdict"), "slow": (150, "cause"), "quiet": (10, None), "last": (20, None)}
    given = []

    def pretend(job, progress):
        seconds, wants = needs[job.cell.name]
        given.append((job.cell.name, job.budget))
        left = {"spent": min(seconds, job.budget), "wants": wants if seconds > job.budget else None}
        outcome = unrun(job, "skipped", "")
        return outcome.model_copy(update=left)

    monkeypatch.setattr(stages, "measure_cell", pretend)
    list(stages.here([job(tmp_path, name, 100) for name in needs], Progress()))
    assert given == [*((name, 100) for name in needs), ("slow", 270), ("noisy", 220)]


@pytest.mark.slow
def test_a_cell_that_ran_out_of_budget_raises_no_alarm_and_goes_on_from_its_trials_with_more(tmp_path):
    (tmp_path / "code").mkdir()
    (tmp_path / "code/work.py").write_text(
        "import os, random; print('cost', float(os.environ.get('A', 1)) * random.uniform(1, 1.002))"
    )
    accepted = measure_cell(job(tmp_path, "first", 1e-3), Progress()).tonight
    short = measure_cell(job(tmp_path, "second", 1e-3, accepted, A="4"), Progress())
    assert (short.record.scenarios[0].status, short.wants, short.known) == ("inconclusive", "verdict", ())
    more = measure_cell(job(tmp_path, "second", 600, accepted, A="4"), Progress())
    (each,) = more.record.scenarios
    assert (each.status, each.fix, more.wants) == ("regression", ("unset A",), None)
    assert sorted(path.parent.name for path in tmp_path.glob("second/*/run.json")) == [
        "compare",
        "repeat-work",
        "why-work",
    ]
