"""Which round a thread needs next. Pure, so that a resumed run carries on as the first would have."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from statistics import mean

from envlag.jobs.repro.claims import weigh
from envlag.measure.schedule import Round, shuffled
from envlag.measure.standing import Standing
from envlag.model.run import Plan
from envlag.model.trial import Trial


def next_round(
    plan: Plan, cells: Mapping[str, Sequence[str]], trials: Sequence[Trial], left: float
) -> Round | None:
    """Scenarios take turns, so that a short budget leaves each claim a figure.

    `cells` maps each scenario to those that can run it.
    """
    if rest := _rest_of_round(plan, cells, trials):
        return rest
    standings = [Standing(plan, scenario, names, trials) for scenario, names in cells.items()]
    for standing in sorted(standings, key=lambda each: each.last_round):
        wanted = _wanted(standing)
        times = ([trial.elapsed for trial in standing.samples[cell].values()] for cell in wanted)
        if wanted and left > sum(mean(elapsed) for elapsed in times if elapsed):
            return shuffled(standing, wanted)
    return None


def _rest_of_round(plan: Plan, cells: Mapping[str, Sequence[str]], trials: Sequence[Trial]) -> Round | None:
    """What an interruption left of the last round."""
    if not trials or not (last := trials[-1]).round:
        return None
    own = [trial for trial in trials if (trial.scenario, trial.round) == (last.scenario, last.round)]
    before = Standing(plan, last.scenario, cells[last.scenario], trials[: -len(own)])
    whole = shuffled(before, _wanted(before))
    rest = tuple(cell for cell in whole.cells if cell not in {trial.cell for trial in own})
    return replace(whole, cells=rest) if rest else None


def _wanted(standing: Standing) -> list[str]:
    """The cells of the claims that are still open. One launch serves every claim that names its cell."""
    assert standing.plan.thread
    usable = set(standing.cells) - standing.failed.keys()
    wanted = (
        cell
        for claim in standing.plan.thread.claims
        if (experiment := claim.experiment)
        and experiment.scenario == standing.scenario
        and usable.issuperset(experiment.cells)
        and not weigh(claim, standing.trials).final
        for cell in experiment.cells
    )
    return list(dict.fromkeys(wanted))
