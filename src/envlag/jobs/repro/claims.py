"""What the trials so far say of a thread's claims."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from envlag.measure import work
from envlag.measure.standing import disturbances
from envlag.model import metrics
from envlag.model.run import Problem, Result
from envlag.model.thread import HOLDS, Claim, Experiment, Figure, Judgement, Status, Thread
from envlag.model.trial import Outcome, Trial
from envlag.stats.ranges import LOOKS, place

_Round = Mapping[str, Trial]


@dataclass(frozen=True)
class Weighed:
    judgement: Judgement
    final: bool
    """No further round can change it."""


def weigh(claim: Claim, trials: Sequence[Trial]) -> Weighed:
    if not (experiment := claim.experiment):
        return Weighed(Judgement(claim=claim, status="skipped", reason=claim.skip), True)
    if not (rounds := _whole_rounds(experiment, trials)):
        return Weighed(Judgement(claim=claim, status="skipped", reason="It was not begun."), False)
    read = metrics.number if experiment.expected.is_range else metrics.text
    if reason := _unreadable(experiment, rounds, read):
        return Weighed(Judgement(claim=claim, status="inconclusive", reason=reason), True)
    return (_in_range if experiment.expected.is_range else _in_words)(claim, experiment, rounds)


def judged(thread: Thread, trials: Sequence[Trial], result: Result) -> Result:
    """`result` with every claim's status, and the sentences of the explanation that these bear out."""
    judgements = tuple(_final_word(claim, trials, result) for claim in thread.claims)
    status = {judgement.claim.id: judgement.status for judgement in judgements}
    supported = tuple(
        inference
        for inference in thread.explanation
        if all(status[name] in HOLDS for name in inference.holding)
        and all(status[name] == "not_reproduced" for name in inference.refuted)
    )
    return result.but(claims=judgements, supported=supported)


def _final_word(claim: Claim, trials: Sequence[Trial], result: Result) -> Judgement:
    weighed = weigh(claim, trials)
    if weighed.final or not claim.experiment:
        return weighed.judgement
    if failure := _concerning(claim.experiment, result.failed):
        reason = f"{failure.name} failed. {failure.reason.splitlines()[0]}"
        return weighed.judgement.but(status="inconclusive", reason=reason)
    if skip := _concerning(claim.experiment, result.skipped):
        reason = f"{skip.name} cannot run here. {skip.reason.splitlines()[0]}"
        return weighed.judgement.but(reason=reason)
    return weighed.judgement


def _concerning(experiment: Experiment, problems: Sequence[Problem]) -> Problem | None:
    own = (p for p in problems if p.cell in experiment.cells and p.scenario in (None, experiment.scenario))
    return next(own, None)


def _whole_rounds(experiment: Experiment, trials: Sequence[Trial]) -> list[_Round]:
    rounds: dict[int, dict[str, Trial]] = {}
    for trial in trials:
        wanted = trial.scenario == experiment.scenario and trial.cell in experiment.cells
        if wanted and trial.round and trial.outcome.ending == "done":
            rounds.setdefault(trial.round, {})[trial.cell] = trial
    return [each for each in rounds.values() if len(each) == len(experiment.cells)]


def _figures(experiment: Experiment) -> list[Figure]:
    return [figure for figure in (experiment.figure, experiment.against) if figure]


def _unreadable(
    experiment: Experiment, rounds: Sequence[_Round], read: Callable[[Outcome, str], float | str | None]
) -> str:
    timed = [figure.cell for figure in _figures(experiment) if figure.metric == "time"]
    for each in rounds:
        if timed[1:] and (clash := work.other_units(each[timed[0]], each[timed[1]])):
            return f"There is no ratio: {clash}."
        for figure in _figures(experiment):
            trial = each[figure.cell]
            found, where = read(trial.outcome, figure.metric), f"Trial {trial.number}, in {figure.cell},"
            if found is None:
                kind = "number" if experiment.expected.is_range else "text"
                return f"{where} recorded no {kind} for `{figure.metric}`."
            if figure.metric.partition(":")[0] == "gpu" and any(gpu.others for gpu in trial.outcome.gpus):
                return (
                    f"{where} shared its GPU with other processes, whose use cannot be told from its own."
                    " End them or choose a free card with `ENVLAG_GPUS`, and start a new run."
                )
            if experiment.against and not isinstance(found, str) and found <= 0:
                return f"{where} gave {found:g} for `{figure.metric}`, and a ratio needs more than zero."
    return ""


def _in_range(claim: Claim, experiment: Experiment, rounds: Sequence[_Round]) -> Weighed:
    figure, against, expected = experiment.figure, experiment.against, experiment.expected

    def number(each: _Round, figure: Figure) -> float:
        return metrics.number(each[figure.cell].outcome, figure.metric) or 0.0

    samples = [number(each, figure) / (number(each, against) if against else 1) for each in rounds]
    placed = place(samples, expected.at_least, expected.at_most, ratios=against is not None)
    if placed.inside is None:
        status: Status = "inconclusive"
        reason = "The interval crosses an edge of the range."
        if placed.rounds not in LOOKS:
            reason = f"It takes {min(look for look in LOOKS if look > placed.rounds)} rounds."
    else:
        status, reason = _agreement(claim, placed.inside, "The interval lies {} the range.", "in", "outside")
    outcomes = [trial.outcome for each in rounds[: placed.rounds] for trial in each.values()]
    judgement = Judgement(
        claim=claim,
        status=status,
        reason=reason,
        value=placed.value,
        interval=placed.interval,
        unit="x" if against else metrics.unit(rounds[0][figure.cell].outcome, figure.metric),
        rounds=placed.rounds,
        notes=disturbances(outcomes),
    )
    return Weighed(judgement, placed.final)


def _in_words(claim: Claim, experiment: Experiment, rounds: Sequence[_Round]) -> Weighed:
    """Text has no noise, so one round is enough. Any later one must say the same."""
    seen = {
        tuple(metrics.text(each[f.cell].outcome, f.metric) or "" for f in _figures(experiment))
        for each in rounds
    }
    if len(seen) > 1:
        reason = f"`{experiment.figure.metric}` changed from one round to another."
        return Weighed(Judgement(claim=claim, status="inconclusive", reason=reason, rounds=len(rounds)), True)
    texts, expected = seen.pop(), experiment.expected
    if expected.differs is not None:
        holds = (texts[0] != texts[1]) == expected.differs
    else:
        holds = texts[0] == expected.equals if expected.equals else texts[0] != expected.not_equals
    status, reason = _agreement(claim, holds, "It {} as stated.", "is", "is not")
    return Weighed(
        Judgement(claim=claim, status=status, reason=reason, texts=texts, rounds=len(rounds)), True
    )


def _agreement(claim: Claim, holds: bool, sentence: str, yes: str, no: str) -> tuple[Status, str]:
    if not holds:
        return "not_reproduced", sentence.format(no)
    if claim.built_in:
        return "mechanism_shown", f"The scenario builds it in. {claim.built_in}"
    return "reproduced", sentence.format(yes)
