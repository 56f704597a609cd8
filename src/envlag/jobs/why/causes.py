"""From a gap to its causes: rank the differences, search their mixes, find the release, write the fix."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from statistics import geometric_mean

from envlag.config.environments import dump_environment
from envlag.differences.kinds import describe
from envlag.jobs.why import coupling, fix, in_place, ranking, replicas, view
from envlag.jobs.why.originals import Original
from envlag.jobs.why.releases import ReleaseSearch
from envlag.jobs.why.search.confirm import Confirmed
from envlag.jobs.why.search.hunt import hunt
from envlag.jobs.why.search.ledger import FAST, Mix
from envlag.jobs.why.trials import MixTrials
from envlag.measure.session import Session, Side
from envlag.model.difference import Difference
from envlag.model.errors import BuildFailed, OutOfBudget, Unsolvable
from envlag.model.explanation import Cause, Check, Explanation, Opposed
from envlag.model.secrets import Secrets
from envlag.model.trial import Trial
from envlag.model.verdict import Verdict
from envlag.stats.causes import explained
from envlag.stats.gap import Gap, Pairs, best_estimate, kept_by_copies

FIX_FILE = "fix.yaml"
_ENOUGH = 0.75
"""Of the gap. With less, or with only the base to blame, the other way of mixing gets its turn."""
_ELSEWHERE = "so it lies in something that cannot be swapped."


@dataclass(frozen=True)
class _Space:
    """The mixes between the two sides, or between rebuilt copies of them."""

    trials: MixTrials
    swaps: replicas.Swaps
    groups: coupling.Groups

    @property
    def ends(self) -> tuple[Side, Side]:
        return self.side(FAST), self.side(Mix(self.groups.members))

    def side(self, groups: Mix) -> Side:
        if not self.swaps.rebuilt and len(groups) in (0, len(self.groups.members)):
            return self.trials.sides[bool(groups)]
        taken = self.groups.expand(groups)
        if launchable := self.swaps.launchable:
            side = self.trials.mix(taken, lambda: launchable(self.swaps.mixes.mix(taken), taken))
            # The first launch of copied modules compiles them.
            return replace(
                side, cold=any(key.startswith(("package:", "python")) for key in self.swaps.mixes.changes)
            )
        return self.trials.mix(taken, partial(self.swaps.mixes.mix, taken))

    def differences(self, groups: Iterable[str]) -> tuple[Difference, ...]:
        return self.swaps.shown(key for group in groups for key in self.groups.members[group])


def explain(trials: MixTrials, gap: Verdict, originals: tuple[Original, Original]) -> Explanation:
    """Tries each way of mixing the sides, the likelier first, until one names enough of the gap.

    Mixes can be built from the sides' locks. Sides that envlag did not build alike can also be mixed in
    place, by launching one with some of the other's files.
    """
    (fast, slow), session = originals, trials.session
    with session.progress.step("Listing what each side loads", quiet=True):
        files = in_place.swaps(fast, slow)
    by_locks = partial(_by_locks, trials, gap, originals, is_only_way=not files)
    ways = [by_locks]
    if files:
        staged = trials.between(trials.sides, trials.locked, "in place")
        by_files = partial(_hunted, staged, gap, originals, files)
        top = ranking.rank(list(files.mixes.changes.values()), fast.evidence, slow.evidence, files.stacks)[0]
        beyond_locks = fast.host or slow.host or (top.reasons and top.difference.kind in ("system", "python"))
        ways = [by_files, by_locks] if beyond_locks else [by_locks, by_files]
    answers: list[Explanation] = []
    for way in ways:
        try:
            answers.append(way())
        except OutOfBudget:
            if not answers:
                raise
        if _named_share(answers[-1]) >= _ENOUGH or session.interrupted or session.out_of_budget:
            break
    return max(answers, key=lambda each: (_named_share(each), each.explained, len(each.suspects)))


def _named_share(explanation: Explanation) -> float:
    return sum(cause.share for cause in explanation.causes if cause.difference.key != "base")


def _by_locks(
    trials: MixTrials, gap: Verdict, originals: tuple[Original, Original], is_only_way: bool
) -> Explanation:
    session = trials.session
    try:
        for side in trials.locked:
            if not side.environment.existing:
                with session.progress.step("Listing the files of each package", quiet=True):
                    trials.mixer.start_from(side.lock, side.environment)
        swaps = replicas.swaps(*originals, session.preparation.runtimes.builder.platform, session.progress)
        with session.progress.step("Reading what each package needs", quiet=True):
            edges = coupling.edges(swaps.mixes, (originals[0].survey, originals[1].survey))
    except (Unsolvable, BuildFailed) as error:
        return Explanation(outcome="inconclusive", reason=f"No mix could be made. {error.what}", gap=gap)
    is_existing = any(side.environment.existing for side in trials.locked)
    is_apart = any(each.is_far or each.host for each in originals) and "base" in swaps.mixes.changes
    if not swaps.rebuilt and (is_apart or (is_existing and not is_only_way)):  # it could only blame the base
        return Explanation(outcome="inconclusive", reason="Their package lists are the same.", gap=gap)
    return _hunted(trials, gap, originals, replace(swaps, edges=edges))


def _hunted(
    trials: MixTrials, shown: Verdict, originals: tuple[Original, Original], swaps: replicas.Swaps
) -> Explanation:
    session, plan, (fast, slow) = trials.session, trials.session.plan, originals
    leads = ranking.rank(list(swaps.mixes.changes.values()), fast.evidence, slow.evidence, swaps.stacks)
    space = _Space(trials, swaps, coupling.group([lead.difference.key for lead in leads], swaps.edges))

    kept = _kept_by_copies(space) if swaps.rebuilt else 1.0
    known = Explanation(
        outcome="inconclusive",
        gap=best_estimate(shown, trials.pairs(trials.sides, session.trials)),
        differences=len(leads),
        unswappable=swaps.unswappable,
        leads=tuple(lead for lead in leads if lead.reasons),
    )
    if isinstance(kept, str):
        return known.but(reason=kept)

    session.progress.say(f"Searching {len(leads):,} difference{'s' * (len(leads) != 1)} ...")
    pairs = trials.pairs(space.ends, session.trials)
    found = hunt(
        lambda mix, purpose: trials.cost(space.side(mix), purpose),
        pairs,
        list(space.groups.members),
        space.groups.requires,
        seed=plan.seed,
        margin=plan.margin,
        side_by_side=lambda low, high: trials.ratio(space.side(low), space.side(high)),
    )
    known = known.but(suspects=space.differences(found.suspects), reason=found.reason)
    if not (confirmed := found.confirmed):
        return known
    if artefacts := [swaps.mixes.changes[c.key] for c in confirmed.causes if not swaps.shown([c.key])]:
        return known.but(
            reason=f"In the rebuilt copies the gap comes from {describe(artefacts[0].difference)}."
            " The originals take that library from their system, which cannot be swapped."
        )
    searched = best_estimate(shown, [*pairs, *confirmed.pairs])
    share, ends = explained(searched, confirmed.remainder)
    opposed = (
        Opposed(difference=each, ratio=ratio) for key, ratio in found.opposed for each in swaps.shown([key])
    )
    known = known.but(
        outcome="found",
        gap=known.gap if swaps.rebuilt else searched,
        explained=kept * share,
        # How much the copies lose is only known roughly, so there an interval would claim too much.
        explained_interval=ends if kept == 1 else None,
        remainder=confirmed.remainder if kept == 1 else None,
        opposed=tuple(opposed),
    )
    trials.notices += [
        f"In {side.name}, {name} is imported from {installed.editable}."
        for name in (each.name for each in swaps.shown(cause.key for cause in confirmed.causes))
        for side in originals
        if (installed := side.survey.distributions.get(name)) and installed.editable
    ]
    return _with_causes(known, space, confirmed, pairs, has_conda=bool(slow.survey.conda))


def _kept_by_copies(space: _Space) -> float | str:
    """The share of the gap that the copies show, or why they cannot be searched."""
    trials, session = space.trials, space.trials.session
    if not space.swaps.mixes.changes:
        return f"Their package lists give identical copies, yet there is a gap, {_ELSEWHERE}"
    copies, rebuilt = (
        [replace(side, cold=True) for side in space.ends],
        "The sides were rebuilt from their package lists.",
    )
    if not all(side.ready() for side in copies):
        return f"{rebuilt} {next(mix.problem for mix in trials.tried.values() if mix.problem)}"

    def state(so_far: Sequence[Trial]) -> tuple[Gap, float | None]:
        """The originals are launched in the copies' rounds, so that both gaps meet the same noise."""
        numbers = {trial.round for trial in so_far if trial.cell == copies[0].name}
        beside = [trial for trial in so_far if trial.round in numbers]
        kept = kept_by_copies(trials.pairs(trials.sides, beside), trials.pairs(copies, beside))
        return trials.gap(copies, beside), kept

    def obstacle(so_far: Sequence[Trial]) -> str:
        standing = trials.standing([*copies, *trials.sides], so_far)
        if standing.failed:
            return f"The script fails in {' and in '.join(standing.failed)}."
        whole = [next(iter(standing.samples[side.name].values())) for side in trials.sides]
        firsts = (trial for side in copies for trial in list(standing.samples[side.name].values())[:1])
        evidence = next(filter(None, (session.less_work(trial, whole) for trial in firsts)), "")
        if unequal := standing.unequal(copies[1].name):
            return unequal.reason
        return evidence and f"A copy did not do the work: {evidence}."

    def wanted(so_far: Sequence[Trial]) -> Iterator[Sequence[Side]]:
        gap, kept = state(so_far)
        if not obstacle(so_far) and (kept is None or gap.status == "open"):
            yield [*copies, *trials.sides] if kept is None else copies

    session.rounds(wanted)
    gap, kept = state(session.trials)
    if problem := obstacle(session.trials):
        return f"{rebuilt} {problem}"
    if gap.status == "gap":
        return 1.0 if kept is None else kept
    if gap.status in ("no_gap", "reversed") and kept is not None and kept < 1:
        return f"Rebuilt from their package lists the two sides lose the gap, {_ELSEWHERE}"
    cut_short = gap.status == "open"
    ending = "The run was cut short before it was" if cut_short else "The launches vary too much for it to be"
    return f"{rebuilt} {ending} clear whether the copies show the gap."


def _with_causes(
    known: Explanation, space: _Space, confirmed: Confirmed, pairs: Pairs, has_conda: bool
) -> Explanation:
    trials, swaps, groups = space.trials, space.swaps, space.groups
    kept = next(arm.mix for arm in confirmed.arms if arm.role == "slow_without")
    undone = [key for group, keys in groups.members.items() if group not in kept for key in keys]
    releases = ReleaseSearch(
        trials, swaps.mixes, groups, space.side, geometric_mean(fast for fast, _ in pairs), kept
    )
    ends = known.explained_interval
    causes = tuple(
        Cause(
            difference=swaps.shown([cause.key])[0],
            share=cause.weight * known.explained,
            # The split between several causes has an error of its own, which is not known.
            share_interval=ends if len(confirmed.causes) == 1 else None,
            coupled=swaps.shown(groups.members[cause.key][1:]),
            carried=space.differences(cause.carries),
            only_with=swaps.shown(cause.only_with),
            undo_with=swaps.shown(cause.undo_with),
        )
        for cause in confirmed.causes
    )
    session, written = trials.session, None
    if any(releases.ends(cause.key) for cause in confirmed.causes):
        _announce(session, causes, fix.commands(swaps.mixes.fix(undone, releases.fixed, has_conda)))
        causes = tuple(
            cause.but(releases=releases.of(confirmed, found.key))
            for cause, found in zip(causes, confirmed.causes, strict=True)
        )
    checks = tuple(
        Check(
            role=arm.role,
            cause=swaps.shown([arm.key])[0] if arm.key else None,
            cell=space.side(arm.mix).name,
            ratio=arm.ratio,
            interval=arm.interval,
            rounds=arm.rounds,
        )
        for arm in confirmed.arms
    )
    remedy = swaps.mixes.fix(undone, releases.fixed, has_conda)
    with session.interruptible(), session.progress.step("Writing the fix", quiet=True):
        if file := fix.environment(remedy, trials.locked[1].environment):
            session.folder.write_text(written := FIX_FILE, dump_environment(file[0]))
        if file and not file[1]:
            trials.notices.append(
                f"{FIX_FILE} does not resolve to exactly the confirmed mix. Check it with `compare`."
            )
    return known.but(
        causes=(*causes, *releases.commits), checks=checks, commands=fix.commands(remedy), fix=written
    )


def _announce(session: Session, causes: Sequence[Cause], commands: Sequence[str]) -> None:
    """What is known before the search for a release, which the user need not wait for."""
    matrix, lines = session.plan.matrix, list[str]()
    for said in (view.cause_paragraph(cause, session.plan.metric) for cause in causes):
        lines += [f"{said.label}: {said.text}", *(f"  {line}" for line in said.details)]
    secrets = Secrets.of([cell.environment for cell in matrix.cells], matrix.scenarios)
    for line in (*lines, *(f"Fix: {command}" for command in commands)):
        session.progress.say(secrets.mask(line))
