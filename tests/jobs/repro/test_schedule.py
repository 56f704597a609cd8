"""A thread's rounds, on a simulated machine."""

from collections import Counter
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import pytest

from envlag.jobs.repro.claims import judged
from envlag.jobs.repro.stages import wanted
from envlag.measure.options import Options
from envlag.measure.session import Session
from envlag.model.environment import Environment
from envlag.model.matrix import Cell, Matrix
from envlag.model.progress import Progress
from envlag.model.run import Plan, Result
from envlag.model.scenario import Scenario
from envlag.model.thread import Claim, Expectation, Experiment, Figure, Thread
from envlag.model.trial import Outcome, Phase, Trial

NOW = datetime.now(UTC)
COSTS = {"fast": (1, 1), "slow": (5, 5.1), "near": (1.8, 2.2)}
PHASES = (Phase(name="early", start=0, seconds=1, work=10), Phase(name="late", start=1, seconds=6, work=30))


def claim(name, figure, against, scenario="a", **expected):
    figure, against = (Figure(cell=cell, metric=metric) for cell, metric in (figure, against))
    experiment = Experiment(
        scenario=scenario, figure=figure, against=against, expected=Expectation(**expected)
    )
    return Claim(id=name, says="So.", experiment=experiment)


CLEAR = claim("clear", ("slow", "time"), ("fast", "time"), at_least=2)
EDGE = claim("edge", ("near", "time"), ("fast", "time"), at_least=2)


def measure(*claims, trials=(), launches=1000):
    """Each launch takes a second."""
    matrix = Matrix(
        name="m",
        cells=tuple(Cell(name=name, environment=Environment()) for name in COSTS),
        scenarios=tuple(Scenario(name=name, folder=Path("/"), phases=True) for name in "ab"),
    )
    thread = Thread(name="t", source="A forum", claims=claims)
    plan = Plan(
        task="repro",
        envlag="1",
        started=NOW,
        runtime="local",
        matrix=matrix,
        budget=1,
        seed=7,
        method="whole",
        thread=thread,
    )

    class Simulated(Session):
        def _launch(self, side, purpose, round):
            outcome = Outcome(ending="done", cost=COSTS[side.name][round % 2], phases=PHASES)
            where = {"number": len(self.trials) + 1, "scenario": side.code.name, "cell": side.name}
            self.trials.append(
                Trial(
                    purpose=purpose, round=round, started=NOW, elapsed=1, outcome=outcome, printed=(), **where
                )
            )
            return self.trials[-1]

    folder, preparation = SimpleNamespace(trials=lambda: list(trials)), SimpleNamespace(progress=Progress())
    session = Simulated(plan, folder, preparation, Options(budget=launches), 0)
    session.rounds(partial(wanted, session, dict.fromkeys("ab", tuple(COSTS))))
    trials = session.trials
    return trials, {each.claim.id: each for each in judged(thread, trials, Result()).claims}


def test_only_the_cells_of_open_claims_are_launched_again():
    trials, found = measure(CLEAR, EDGE)
    assert Counter(trial.cell for trial in trials) == {"slow": 3, "fast": 10, "near": 10}
    assert (found["clear"].status, found["edge"].status) == ("reproduced", "inconclusive")


@pytest.mark.parametrize("cut", range(1, 12))
def test_a_run_that_was_cut_off_carries_on_as_it_would_have(cut):
    whole, _ = measure(CLEAR, EDGE)
    assert measure(CLEAR, EDGE, trials=whole[:cut])[0] == whole


def test_scenarios_take_turns_and_one_that_never_began_is_skipped():
    other = claim("other", ("slow", "time"), ("fast", "time"), scenario="b", at_least=2)
    assert [trial.scenario for trial in measure(EDGE, other, launches=5)[0]] == list("aabbaabb")
    found = measure(EDGE, other, launches=1)[1]
    assert (found["edge"].status, found["other"].status) == ("inconclusive", "skipped")
    assert found["edge"].rounds == 2


@pytest.mark.parametrize(("kind", "ratio"), [("seconds", 6), ("work", 3), ("phase", 2)])
def test_two_phases_of_one_trial_can_be_compared(kind, ratio):
    growth = claim("growth", ("fast", f"{kind}:late"), ("fast", f"{kind}:early"), at_most=1.5)
    found = measure(growth)[1]["growth"]
    assert (found.status, found.value) == ("not_reproduced", pytest.approx(ratio))
