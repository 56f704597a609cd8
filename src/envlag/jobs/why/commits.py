"""The commit at which code became slow: in the user's repository, or in a clone of a package's source."""

import math
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from statistics import geometric_mean

from envlag.config.sides import compiled_parts, environment_at, recipe
from envlag.differences.slots import Locked
from envlag.jobs.why.search.releases import Boundary, first_slow
from envlag.jobs.why.trials import MixTrials
from envlag.locking.locks import lock_for
from envlag.measure.session import Side
from envlag.model.difference import Difference
from envlag.model.environment import Environment
from envlag.model.errors import BadInput, BuildFailed, OutOfBudget, Unsolvable
from envlag.model.explanation import Cause, Check, Commits, Explanation, Releases
from envlag.model.matrix import Revision
from envlag.model.verdict import Verdict
from envlag.stats.gap import best_estimate, step_share
from envlag.store.checkouts import Repository

_DEEPEST_MERGE = 4


@dataclass(frozen=True)
class Step:
    """Two commits that were shown, on fresh trials, to differ in speed."""

    trials: MixTrials
    """Between them."""
    verdict: Verdict
    commits: Commits

    def cause(self, share: float) -> Cause:
        ends = {"before": self.commits.last_fast, "after": self.commits.first_slow}
        return Cause(
            difference=Difference(kind="commit", name="commit", **ends), share=share, commits=self.commits
        )


@dataclass
class History:
    """`locked_at` gives a commit's environment, and raises Unsolvable where it has none."""

    trials: MixTrials
    like: Revision
    locked_at: Callable[[Revision], Locked]

    def __post_init__(self) -> None:
        self._repository = Repository(self.like.repository)
        self._sides: dict[str, Side] = {}

    def _locked(self, commit: str) -> Locked:
        return replace(self.locked_at(self.like.but(commit=commit)), commit=commit)

    def side(self, commit: str) -> Side:
        if commit not in self._sides:
            session, name = self.trials.session, f"commit {commit[:7]}"
            code = session.code_at(session.plan.matrix.scenarios[0], self.like.but(commit=commit))
            self._sides[commit] = self.trials.mix(
                frozenset(), lambda: self._locked(commit), name, code=code, name=name
            )
        return self._sides[commit]

    def between(self, ends: Sequence[str]) -> MixTrials:
        sides = [replace(self.side(commit), cold=True) for commit in ends]
        return self.trials.between(sides, list(map(self._locked, ends)), "commit")

    def step(self, measured: MixTrials, ends: Sequence[str]) -> Step | str:
        """`measured` has shown the gap between the two `ends`. Gives the reason where there is no step."""
        session = measured.session
        self._sides |= dict(zip(ends, measured.sides, strict=True))
        costs = [
            geometric_mean(each) for each in zip(*measured.pairs(measured.sides, session.trials), strict=True)
        ]

        def bisect(commits: Sequence[str]) -> Boundary:
            if len(commits) == 2:
                return Boundary(commits[0], commits[1], (), True, ())
            session.progress.say(f"Searching {len(commits) - 1:,} commits ...")
            return first_slow(
                lambda commit: measured.cost(self.side(commit), "release"),
                commits,
                *costs,
                seed=session.plan.seed,
            )

        found = bisect(self._repository.between(*ends))
        for _ in range(_DEEPEST_MERGE):
            # Unless the merge itself is what is slow, the commit is among those that it brought.
            merged = self._repository.parents(found.first_slow)[1:]
            branches = (self._branch(found, tip) for tip in merged if found.exact and not found.unusable)
            inner = next(
                (each for each in map(bisect, filter(None, branches)) if each.first_slow != found.first_slow),
                None,
            )
            if not inner or not inner.exact:
                break
            found = inner
        pair = found.last_fast, found.first_slow
        inner_trials = measured if pair == tuple(ends) else self.between(pair)
        gap = inner_trials.establish_gap(min(session.plan.min_gap, math.sqrt(costs[1] / costs[0])))
        if gap.status == "open" and not inner_trials.refusal(session.trials):
            return "The run was cut short before a commit was confirmed."
        if gap.status != "gap" or not gap.verdict:
            return f"The step from {pair[0][:7]} to {pair[1][:7]} did not hold up on fresh trials."
        parents = self._repository.parents(pair[1])
        commits = Commits(
            last_fast=pair[0],
            first_slow=pair[1],
            exact=pair[0] in parents,
            is_undone=pair[1] in self._repository.parents(pair[0]),
            is_merge=len(parents) > 1,
            subject=self._repository.subject(
                pair[1] if pair[1] not in self._repository.parents(pair[0]) else pair[0]
            ),
            unusable=found.unusable,
        )
        return Step(
            inner_trials,
            best_estimate(gap.verdict, inner_trials.pairs(inner_trials.sides, session.trials)),
            commits,
        )

    def _branch(self, found: Boundary, tip: str) -> list[str]:
        """A merged branch from where it left, and then the merge. Empty where the clone lacks it."""
        with suppress(BadInput):
            start = self._repository.git("merge-base", found.last_fast, tip)
            return [*self._repository.between(start, tip), found.first_slow] if start != tip else []
        return []


def explain(
    trials: MixTrials, gap: Verdict, hunt: Callable[[MixTrials, Verdict], Explanation]
) -> Explanation:
    """`hunt` tells the code from the dependencies, where the first slow commit changes both."""
    session = trials.session
    revisions = [cell.revision for cell in session.plan.matrix.cells if cell.revision]
    built = {recipe(revision): locked for revision, locked in zip(revisions, trials.locked, strict=True)}

    def locked_at(revision: Revision) -> Locked:
        if (key := recipe(revision)) not in built:
            try:
                environment = environment_at(revision)
            except BadInput as error:
                raise Unsolvable(error.what) from error
            built[key] = Locked(environment, lock_for(environment, trials.locked[1].lock.platform))
        return built[key]

    step = History(trials, revisions[1], locked_at).step(trials, [each.commit for each in revisions])
    gap = best_estimate(gap, trials.pairs(trials.sides, session.trials))
    if isinstance(step, str):
        return Explanation(outcome="inconclusive", reason=step, gap=gap)
    share, (before, after) = step_share(step.verdict, gap), step.trials.locked
    cause, known = step.cause(share), Explanation(outcome="found", gap=gap, explained=share)
    if share < 1:
        trials.notices.append("The speed changes in several steps. Search on from either side of this one.")
    if before.lock.packages != after.lock.packages:
        with session.interruptible(), suppress(OutOfBudget):
            known = (
                hunt(step.trials, step.verdict)
                .scaled(share, gap)
                .but(outcome="found", explained=share, reason="")
            )
    packages = [each for each in known.causes if each.difference.kind != "commit"]
    is_code_innocent = bool(packages) and len(packages) == len(known.causes)
    shown = step.verdict.model_dump(include={"ratio", "interval", "rounds"})
    return known.but(
        causes=[cause.but(brought=[each.difference for each in packages]), *packages],
        checks=known.checks or [Check(role="control", cell=f"commit {step.commits.first_slow[:7]}", **shown)],
        between=step.trials.names,
        suspects=(),
        fix=known.fix if is_code_innocent else None,
        commands=known.commands if is_code_innocent else [_undoing(step.commits)],
    )


def _undoing(found: Commits) -> str:
    fast, slow = found.last_fast[:12], found.first_slow[:12]
    if found.exact:
        return f"git revert {'-m 1 ' * found.is_merge}{slow}"
    return (
        f"git cherry-pick {fast}"
        if found.is_undone
        else f"git log --oneline {fast}..{slow}  # it is one of these"
    )


def in_source(
    trials: MixTrials, package: Difference, releases: Releases, mix_with: Callable[[str], Locked]
) -> list[Cause]:
    """From a package's first slow release on to its commit. `mix_with` gives the mix that holds a release."""
    step: Step | str = "The run was cut short."
    with trials.session.interruptible(), suppress(OutOfBudget):
        try:
            step = _in_source(
                trials.between(trials.sides, trials.locked, "source"), package.name, releases, mix_with
            )
        except (BuildFailed, Unsolvable) as error:
            step = error.what
    if isinstance(step, str):
        trials.notices.append(f"No commit of {package.name} was found. {step}")
        return []
    return [step.cause(0).but(brought=[package])]


def _in_source(
    trials: MixTrials, name: str, releases: Releases, mix_with: Callable[[str], Locked]
) -> Step | str:
    assert trials.session.plan.source
    repository, versions = Repository(trials.session.plan.source), (releases.last_fast, releases.first_slow)
    tags = repository.git("tag").split()
    ends = []
    for version in versions:
        spelled = re.compile(
            rf"(.*[^\d.])?{re.escape(version).replace(re.escape('.'), '[._]')}", re.IGNORECASE
        )
        if not (tag := min(filter(spelled.fullmatch, tags), key=len, default=None)):
            return f"{repository.top} has no tag for {name} {version}."
        ends.append(repository.commit(tag))
    like = Revision(repository=repository.top, commit=ends[1])
    built = {compiled_parts(like.but(commit=end)): mix_with(v) for end, v in zip(ends, versions, strict=True)}

    def locked_at(revision: Revision) -> Locked:
        """A release's own build serves each commit that would compile the same."""
        if (key := compiled_parts(revision)) not in built:
            mix = mix_with(versions[1])
            alone = Environment(python=mix.lock.python, pip=[str(repository.checkout(revision.commit))])
            try:
                own = [each for each in lock_for(alone, mix.lock.platform).pypi if each.origin == "local"]
            except BadInput as error:
                raise Unsolvable(error.what) from error
            others = [each for each in mix.lock.pypi if each.name != name]
            environment = mix.environment.but(pip=(*mix.environment.pip, *alone.pip))
            built[key] = Locked(
                environment, mix.lock.but(pypi=sorted([*others, *own], key=lambda each: each.name))
            )
        return built[key]

    history = History(trials, like, locked_at)
    measured = history.between(ends)
    if not all(side.ready() for side in measured.sides) or measured.establish_gap().status != "gap":
        return f"The tags of {name} {versions[0]} and {versions[1]} in {repository.top} did not show the gap."
    return history.step(measured, ends)
