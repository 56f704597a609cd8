"""`why`, stage by stage: profile both sides, establish the gap, hunt for its causes, and store the answer."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace

from envlag.differences import captures
from envlag.differences.kind import Change
from envlag.differences.kinds import changes
from envlag.jobs import results
from envlag.jobs.reports import Finished
from envlag.jobs.why import causes, ranking
from envlag.jobs.why.trials import MixTrials
from envlag.measure import work
from envlag.measure.opening import opened
from envlag.measure.options import Options
from envlag.measure.session import Side
from envlag.model.errors import OutOfBudget
from envlag.model.explanation import Explanation
from envlag.model.matrix import Matrix
from envlag.model.progress import Progress
from envlag.model.survey import Profile
from envlag.model.trial import Trial
from envlag.stats.gap import Gap, margin_for
from envlag.store.runs import RunFolder

_WORTH_A_PROFILE = 0.5  # seconds


def why(subject: Matrix | RunFolder, options: Options, progress: Progress) -> Finished:
    options = replace(options, margin=margin_for(options.min_gap))
    with opened("why", subject, options, progress) as session, ExitStack() as mixes:
        trials = MixTrials(session, mixes.enter_context(session.preparation.runtimes.builder.mixing()))
        explanation = _unexplained("The run was cut short before the search could begin.")
        with session.interruptible(), suppress(OutOfBudget):
            explanation = _explain(trials)
        finished = _store(trials, explanation)
        with progress.step("Removing the mixes", quiet=True):
            mixes.close()
        return finished


def _explain(trials: MixTrials) -> Explanation:
    preparation, (fast, slow) = trials.session.preparation, trials.sides
    if not preparation.failed and _are_identical(trials):
        return Explanation(
            outcome="no_gap", reason=f"{fast.name} and {slow.name} are identical: nothing to search."
        )
    preparation.build()
    if preparation.failed:
        return _unexplained(f"{preparation.failed[0].name} did not build, so there was no search.")

    evidence = _profile(trials, fast), _profile(trials, slow)
    gap = _establish_gap(trials)
    if refusal := _refusal(trials, trials.session.trials):
        return _unexplained(refusal)
    if gap.status == "gap":
        trials.notices += [
            f"There is no profile of {side.name} ({seen.profile.missing}), so the search had fewer leads."
            for side, seen in zip(trials.sides, evidence, strict=True)
            if seen.profile.missing and seen.outcome.wall >= _WORTH_A_PROFILE
        ]
        return causes.explain(trials, gap, evidence)
    if gap.status == "open":
        leads = ranking.rank(_changes(trials), *evidence)
        return _unexplained("The run was cut short before a gap was shown or ruled out.").but(
            gap=gap.verdict,
            suspects=tuple(lead.difference for lead in leads),
            leads=tuple(lead for lead in leads if lead.reasons),
        )
    least = f"{trials.session.plan.min_gap:g}x"
    reason = {
        "reversed": "The sides are the wrong way round. Swap `--fast` and `--slow`.",
        "no_gap": f"A gap of {least} is ruled out. `--min-gap` looks for a smaller one.",
        "too_noisy": f"The launches vary too much to show a gap or to rule out one of {least}.",
    }[gap.status]
    return Explanation(
        outcome="inconclusive" if gap.status == "too_noisy" else "no_gap", reason=reason, gap=gap.verdict
    )


def _unexplained(reason: str) -> Explanation:
    return Explanation(outcome="inconclusive", reason=reason)


def _changes(trials: MixTrials) -> list[Change]:
    return changes(*trials.locked)


def _are_identical(trials: MixTrials) -> bool:
    ready = trials.session.preparation.ready
    contents = {each.place.content for each in ready.values()}
    same_image = len(ready) == 2 and len(contents) == 1 and None not in contents
    return all(change.difference.key == "base" and same_image for change in _changes(trials))


def _profile(trials: MixTrials, side: Side) -> ranking.Evidence:
    """The profiled launch is the side's warm-up too."""
    session = trials.session
    trial = session.trial(side, "profile")
    assert trial
    profile = session.folder.profile(trial) or Profile()
    if trial.outcome.ending != "done":
        trial, profile = session.trial(side, "warmup"), Profile(missing="the profiled launch failed")
        assert trial
    return ranking.Evidence(session.preparation.surveys[side.name], profile, trial.outcome)


def _establish_gap(trials: MixTrials) -> Gap:
    def wanted(so_far: Sequence[Trial]) -> Iterator[Sequence[Side]]:
        if not _refusal(trials, so_far) and trials.gap(trials.sides, so_far).status == "open":
            yield trials.sides

    trials.session.rounds(wanted)
    return trials.gap(trials.sides, trials.session.trials)


def _refusal(trials: MixTrials, so_far: Sequence[Trial]) -> str:
    """Why the two sides cannot be searched, if they cannot."""
    standing, (fast, slow) = trials.standing(trials.sides, so_far), (side.name for side in trials.sides)
    if standing.failed:
        return f"The script fails in {' and in '.join(standing.failed)}, so there was no search."
    if unequal := standing.unequal(slow):
        return unequal.reason
    paired, plan = standing.paired(slow), standing.plan
    if len(paired) > len(standing.pairs(slow, plan.metric)):
        return f"The launches gave no {plan.metric} to compare."
    if not work.is_vouched_for(plan, standing.scenario) and (amounts := work.reported_work(paired)):
        return (
            f"The sides did different amounts of work, {amounts[0]:g} units in {fast} and"
            f" {amounts[1]:g} in {slow}, so there was no search. Make them do the same, or add `--same-work`"
            " to go by the cost of a unit."
        )
    return ""


def _store(trials: MixTrials, explanation: Explanation) -> Finished:
    session, (fast, slow) = trials.session, trials.sides
    result = results.of_session(session, {fast.code.name: [fast.name, slow.name]})
    explanation = captures.with_hosts(explanation, *session.plan.matrix.cells).but(
        differences=explanation.differences or len(result.differences.get(slow.name, ())),
        mixes=tuple(trials.tried.values()),
    )
    comparisons = tuple(each.but(verdict=explanation.gap) for each in result.comparisons if explanation.gap)
    notices = (*result.notices, *trials.notices)
    return results.store(
        session, result.but(explanation=explanation, comparisons=comparisons, notices=notices)
    )
