"""The session, on a simulated machine."""

from collections import Counter
from dataclasses import make_dataclass
from datetime import UTC, datetime
from random import Random
from types import SimpleNamespace

import pytest

from envlag.jobs.compare.stages import measure
from envlag.jobs.results import of_trials
from envlag.measure import contention
from envlag.measure import session as session_module
from envlag.measure.options import Options
from envlag.measure.session import Session
from envlag.model.environment import Environment
from envlag.model.errors import OutOfBudget
from envlag.model.matrix import Cell, Matrix
from envlag.model.progress import Progress
from envlag.model.run import Plan
from envlag.model.scenario import Scenario
from envlag.model.trial import Outcome, Trial
from envlag.render.sentences import describe
from envlag.runtimes import hardware
from envlag.runtimes.trials import Launched
from envlag.store.runs import RunFolder


class Machine:
    """Every launch takes ten seconds of the budget. A cell whose cost is None crashes."""

    def __init__(self, tmp_path, monkeypatch, costs, scenarios=("a",), phases=True, metric="time", load=0.0):
        self.costs, self.load, self.clock, self.random, self.stop_at = costs, load, 0.0, Random(1), None
        monkeypatch.setattr(session_module, "time", self)
        matrix = Matrix(
            name="m",
            cells=tuple(Cell(name=name, environment=Environment()) for name in costs),
            scenarios=tuple(
                Scenario(name=n, folder=tmp_path, script="x.py", phases=phases) for n in scenarios
            ),
        )
        self.plan = Plan(
            task="run",
            envlag="1",
            started=datetime.now(UTC),
            runtime="local",
            matrix=matrix,
            budget=1,
            seed=7,
            method="whole",
            metric=metric,
        )
        self.folder = RunFolder.create(self.plan, hardware.describe(None))

    def perf_counter(self):
        return self.clock

    def ready(self, cell):
        def launch(scenario, deadline, **keys):
            if self.clock == self.stop_at:
                self.stop_at = None
                raise KeyboardInterrupt
            self.clock += 10
            if self.costs[cell] is None:
                return Launched(Outcome(ending="failed", reason="It crashed.\nthe tail"), "")
            cost = self.costs[cell] * self.random.lognormvariate(0, 0.03)
            return Launched(
                Outcome(ending="done", cost=cost, peak_memory=round(1e9 / cost), other_load=self.load), ""
            )

        return make_dataclass("Ready", ["cores"], namespace={"launch": staticmethod(launch)})(None)

    def session(self, budget=1e9):
        preparation = SimpleNamespace(progress=Progress(), ready={c: self.ready(c) for c in self.costs})
        self.last = Session(self.plan, self.folder, preparation, Options(budget=budget), 0)
        return self.last

    def measure(self, budget=1e9):
        cells = {scenario.name: list(self.costs) for scenario in self.plan.matrix.scenarios}
        measure(self.session(budget), cells)
        self.trials = self.folder.trials()
        self.result = of_trials(self.plan, {}, cells, self.trials)
        return {(c.scenario, c.candidate): c.verdict.word for c in self.result.comparisons}


@pytest.fixture
def machine(tmp_path, monkeypatch):
    return lambda *costs, **keys: Machine(tmp_path, monkeypatch, *costs, **keys)


def test_each_cell_is_launched_only_until_its_verdict_is_in(machine):
    it = machine({"base": 1, "twin": 1, "slow": 3, "fast": 0.4})
    assert it.measure() == {("a", "twin"): "same", ("a", "slow"): "slower", ("a", "fast"): "faster"}
    launches = Counter(trial.cell for trial in it.trials)
    assert launches["slow"] <= 4 and launches["twin"] == 12


def test_rounds_are_shuffled(machine):
    it = machine({"base": 1, "twin": 1})
    it.measure()
    assert {trial.cell for trial in it.trials[::2]} == {"base", "twin"}


def test_a_tight_budget_decides_every_large_gap_before_any_near_equal(machine):
    it = machine({"base": 1, "twin": 1, "slow": 3}, scenarios="abc")
    verdicts = it.measure(budget=330)
    assert [verdicts[name, "slow"] for name in "abc"] == ["slower"] * 3
    assert [verdicts[name, "twin"] for name in "abc"] == ["inconclusive"] * 3
    assert it.clock <= 330 and it.last.out_of_budget


def test_a_begun_comparison_gets_the_two_rounds_that_an_interval_needs(machine):
    it = machine({"base": 1, "slow": 3}, scenarios="ab")
    assert it.measure(budget=1) == {("a", "slow"): "inconclusive"}
    assert it.result.comparisons[0].verdict.interval


def test_the_time_for_a_second_round_is_set_aside(machine):
    it = machine({"base": 1, "twin": 1}, scenarios="ab")
    session = it.session(budget=130)
    a, b = ([session.side(cell, each) for cell in it.costs] for each in it.plan.matrix.scenarios)
    session.rounds(lambda trials: [a, b] if trials else [b])
    assert Counter(trial.scenario for trial in session.trials) == {"a": 8, "b": 4}


def test_memory_is_judged_when_asked_for(machine):
    assert machine({"base": 1, "slow": 3}, metric="memory").measure() == {("a", "slow"): "faster"}


def test_a_plain_script_is_warmed_up_once_in_each_cell_and_that_is_no_sample(machine):
    it = machine({"base": 1, "slow": 3}, phases=False)
    it.measure()
    assert [trial.purpose for trial in it.trials] == ["warmup"] * 2 + ["sample"] * 2 * it.result.comparisons[
        0
    ].verdict.rounds


@pytest.mark.parametrize("phases", [True, False])
def test_a_crashing_cell_is_launched_once_and_the_others_finish(machine, phases):
    it = machine({"base": 1, "broken": None, "slow": 3}, phases=phases)
    assert it.measure() == {("a", "slow"): "slower"}
    assert [trial.cell for trial in it.trials].count("broken") == 1
    assert it.result.failed[0].name == "a in broken" and it.result.failed[0].reason.endswith("the tail")


def test_where_the_baseline_crashes_the_next_cell_stands_in(machine):
    it = machine({"base": None, "next": 1, "slow": 3})
    assert it.measure() == {("a", "slow"): "slower"}
    assert it.result.comparisons[0].baseline == "next"
    assert "next is the baseline there" in it.result.notices[0]


@pytest.mark.parametrize("stop_at", [10, 30, 50, 70, 80])
def test_a_resumed_run_launches_exactly_what_an_unbroken_one_would(machine, stop_at):
    costs = {"base": 1, "twin": 1, "slow": 3}
    whole = machine(costs, phases=False)
    whole.measure()
    broken = machine(costs, phases=False)
    broken.stop_at = stop_at
    broken.measure()
    assert broken.last.interrupted and len(broken.trials) == stop_at // 10
    broken.measure()
    assert [(t.cell, t.round, t.outcome) for t in broken.trials] == [
        (t.cell, t.round, t.outcome) for t in whole.trials
    ]


@pytest.mark.parametrize(("load", "noted"), [(0.1, False), (1.2, True)])
def test_a_busy_host_is_noted_beside_the_verdict(machine, load, noted):
    it = machine({"base": 1, "slow": 3}, load=load)
    it.measure()
    assert any("host was busy" in note for note in it.result.comparisons[0].notes) == noted


def test_a_verdict_on_the_free_cores_rests_on_those_rounds_alone_and_says_so(machine, monkeypatch):
    it = machine({"base": 1, "slow": 3})
    monkeypatch.setattr(contention, "free_cores", lambda plan, latest: 1 if it.clock == 40 else None)
    it.measure(budget=60)
    it.measure()
    (comparison,) = it.result.comparisons
    assert [trial.cores for trial in it.trials] == [None] * 4 + [1] * 2 * comparison.verdict.rounds
    assert describe(comparison).endswith("on the 1 core that other programs left free.")


def test_single_trials_are_replayed_before_the_budget_is_asked(machine):
    it = machine({"base": 1}, phases=False)
    first = it.session()
    side = first.side("base", it.plan.matrix.scenarios[0])
    launched = [first.trial(side, "search") for _ in range(3)]
    assert [trial.purpose for trial in first.trials] == ["warmup", "search", "search", "search"]
    resumed = it.session(budget=45)
    assert [resumed.trial(side, "search") for _ in range(3)] == launched and it.clock == 40
    with pytest.raises(OutOfBudget):
        resumed.trial(side, "search", keep=5)
    assert resumed.out_of_budget and resumed.trial(side, "search").number == 5


def test_a_number_stored_without_its_unit_is_read_again_from_the_log(machine):
    it = machine({"base": 1})
    scenario = it.plan.matrix.scenarios[0].but(cost=r"took ([\d.]+)")
    it.plan = it.plan.but(matrix=it.plan.matrix.but(scenarios=(scenario,)))
    where = {"number": 1, "scenario": "a", "cell": "base", "purpose": "search", "started": it.plan.started}
    outcome = Outcome(ending="done", cost=900, unit="cost")
    it.folder.write_trial(Trial(elapsed=1, outcome=outcome, **where), "took 900 ms\n")
    assert it.session().trials[0].outcome.cost == pytest.approx(0.9)
