"""`why`, stage by stage: profile both sides, establish the gap, hunt for its causes, and store the answer."""

from contextlib import ExitStack, suppress
from dataclasses import replace

from envlag.differences import captures
from envlag.differences.kind import Change
from envlag.differences.kinds import changes
from envlag.jobs import results
from envlag.jobs.reports import Finished
from envlag.jobs.why import causes, commits, hosts, ranking
from envlag.jobs.why.originals import Original
from envlag.jobs.why.trials import MixTrials
from envlag.measure.opening import opened
from envlag.measure.options import Options
from envlag.model.errors import OutOfBudget
from envlag.model.explanation import Explanation
from envlag.model.matrix import Matrix
from envlag.model.progress import Progress
from envlag.model.survey import Profile
from envlag.model.verdict import Verdict
from envlag.runtimes import surveys
from envlag.stats.gap import best_estimate, margin_for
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

    originals, gap = _originals(trials), trials.establish_gap()
    if refusal := trials.refusal(trials.session.trials):
        return _unexplained(refusal)
    if gap.status == "gap" and gap.verdict:
        return _search(trials, gap.verdict, originals)
    if gap.status == "open":
        leads = ranking.rank(_changes(trials), originals[0].evidence, originals[1].evidence)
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


def _originals(trials: MixTrials) -> tuple[Original, Original]:
    """The profiled launch is a side's warm-up too."""
    session, found = trials.session, []
    for side, locked in zip(trials.sides, trials.locked, strict=True):
        trial, ready = session.trial(side, "profile"), side.ready()
        assert trial and ready
        profile = session.folder.profile(trial) or Profile()
        if trial.outcome.ending != "done":
            trial, profile = session.trial(side, "warmup"), Profile(missing="the profiled launch failed")
            assert trial
        survey = session.preparation.surveys.get(side.name) or surveys.survey(ready)
        found.append(Original(side, locked, ranking.Evidence(survey, profile, trial.outcome), ready))
    return found[0], found[1]


def _search(trials: MixTrials, gap: Verdict, originals: tuple[Original, Original]) -> Explanation:
    session, cells = trials.session, trials.session.plan.matrix.cells
    standing = trials.standing(trials.sides, session.trials)
    if comparison := standing.comparison(cells[1].name, session.plan.metric):
        best = best_estimate(gap, trials.pairs(trials.sides, session.trials))
        session.progress.decided(comparison.but(verdict=best))
    fast, slow = (cell.environment for cell in cells)
    if (fast.is_far or slow.is_far) and fast.existing != slow.existing:
        return hosts.explain(trials, gap, originals, causes.explain)
    if all(cell.revision for cell in cells):
        return commits.explain(
            trials, gap, lambda inner, step: causes.explain(inner, step, _originals(inner))
        )
    trials.notices += [
        f"There is no profile of {each.name} ({missing}), so the search had fewer leads."
        for each in originals
        if (missing := each.evidence.profile.missing) and each.evidence.outcome.wall >= _WORTH_A_PROFILE
    ]
    return causes.explain(trials, gap, originals)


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
