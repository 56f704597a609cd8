"""Two hosts: runs each side's software on the other's host, and says how much of the gap is whose."""

import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from statistics import fmean, median

from envlag.jobs.why.originals import Original
from envlag.jobs.why.trials import MixTrials
from envlag.measure.session import Side
from envlag.model.difference import Difference
from envlag.model.errors import BuildFailed
from envlag.model.explanation import Cause, Check, Explanation, HostSpeed, Split
from envlag.model.scenario import Scenario
from envlag.model.shell import comment
from envlag.model.trial import Trial
from envlag.model.verdict import Verdict
from envlag.runtimes.runtime import guest_call
from envlag.runtimes.trials import Ready
from envlag.stats import hosts
from envlag.stats.gap import best_estimate
from envlag.stats.interval import LogRatio
from envlag.store import cache as disk

Hunting = Callable[[MixTrials, Verdict, tuple[Original, Original]], Explanation]
_Pair = tuple[Original, Original]


def explain(trials: MixTrials, gap: Verdict, originals: _Pair, hunt: Hunting) -> Explanation:
    """`hunt` finds the causes between two sides on one host."""
    session, (fast, slow) = trials.session, originals
    moved_fast, moved_slow = _moved(trials, fast, slow), _moved(trials, slow, fast)
    # Each pair holds the one thing and changes the other.
    by_software = [(a, b) for a, b in ((fast, moved_slow), (moved_fast, slow)) if a and b]
    by_host = [(a, b) for a, b in ((fast, moved_fast), (moved_slow, slow)) if a and b]
    if not by_host:
        return _on_this_host(trials, gap, originals, hunt)
    sides = [each.side for each in (fast, slow, moved_fast, moved_slow) if each]

    def parts(so_far: Sequence[Trial]) -> tuple[list[hosts.Part], int]:
        numbers = {trial.round for trial in so_far if trial.cell == sides[-1].name}
        beside = [trial for trial in so_far if trial.round in numbers]
        ways = [[trials.pairs([a.side, b.side], beside) for a, b in each] for each in (by_software, by_host)]
        rounds = min(len(way) for each in ways for way in each)
        return [hosts.part(each, session.plan.margin) for each in ways if rounds], rounds

    def wanted(so_far: Sequence[Trial]) -> Iterator[Sequence[Side]]:
        found, rounds = parts(so_far)
        if not trials.standing(sides, so_far).failed and not (
            found and hosts.is_settled(found, gap.ratio, rounds)
        ):
            yield sides

    session.rounds(wanted)
    gap = best_estimate(gap, trials.pairs(trials.sides, session.trials))
    known = Explanation(outcome="inconclusive", gap=gap)
    if failed := trials.standing(sides, session.trials).failed:
        return known.but(reason=f"The script fails in {' and in '.join(failed)}.")
    if not (found := parts(session.trials)[0]):
        return known.but(reason="The run was cut short before the software could run on the other host.")
    software, host = found
    counted = [each.added if each.matters or each.verdict.word == "inconclusive" else 0 for each in found]
    share = counted[1] / (sum(counted) or 1)
    split = Split(software=software.verdict, host=host.verdict, is_both_ways=len(by_host) == 2)
    with session.interruptible(), session.progress.step("Measuring the two hosts", quiet=True):
        split = split.but(speeds=_speeds(by_host[0]), used=_cores_used(trials, slow))
    if software.matters:
        # Where it can, on this host: there the search has every means.
        pair = min(by_software, key=lambda pair: pair[0].is_far)
        inner = trials.between([each.side for each in pair], [each.locked for each in pair], "software")
        known = hunt(inner, software.verdict, pair)
        known = known.scaled(1 - share, gap).but(fix=None, between=trials.names)
    elif not host.matters:
        known = known.but(reason="Neither the hosts nor their software were shown to hold the gap.")
    checks = [_check(trials, each.side) for each in (moved_fast, moved_slow) if each]
    known = known.but(split=split, checks=(*checks, *known.checks))
    if not host.matters:
        return known
    cause = Cause(
        difference=Difference(kind="host", name="host", before=fast.name, after=slow.name), share=share
    )
    return known.but(
        outcome="found",
        causes=sorted([*known.causes, cause], key=lambda each: -each.share),
        explained=known.explained + share,
        commands=(*known.commands, _remedy(split, fast.name, slow.name)),
    )


def _moved(trials: MixTrials, original: Original, other: Original) -> Original | None:
    """A copy of one side's software on the other's host, if it runs there and does the same work."""
    session = trials.session
    host = other.ready.runtime if other.is_far else session.preparation.runtimes.local
    if original.locked.lock.platform != host.platform or original.survey.system != "Linux":
        return None

    def ready() -> Ready | None:
        with suppress(BuildFailed), session.progress.step(f"Copying {name}", quiet=True):
            return moved.launchable(moved.locked.environment)
        return None

    name = f"{original.name}'s software on {other.name}"
    moved = original.moved_to(host, replace(original.side, name=name, ready=cache(ready)))
    trial = session.trial(moved.side, "warmup")
    whole = trials.standing(trials.sides, session.trials).paired(trials.sides[1].name)[0]
    if trial and trial.outcome.ending == "done" and not session.less_work(trial, whole):
        return moved
    log = f" Log: trials/{trial.number:04}.log" if trial else ""
    trials.notices.append(f"The software of {original.name} does not run as it should on {other.name}.{log}")
    return None


def _on_this_host(trials: MixTrials, gap: Verdict, originals: _Pair, hunt: Hunting) -> Explanation:
    """Neither stack runs on the other host, so both are rebuilt here. What they lose stays unexplained."""
    known = hunt(trials, gap, originals)
    with trials.session.interruptible():
        # By two different Pythons, so the speed of a core says nothing.
        speeds = [each.but(core=None) for each in _speeds(originals)]
        return known.but(split=Split(speeds=speeds, used=_cores_used(trials, originals[1])))
    return known


def _check(trials: MixTrials, side: Side) -> Check:
    estimate = LogRatio.of(trials.pairs([trials.sides[0], side], trials.session.trials))
    return Check(
        role="control",
        cell=side.name,
        ratio=estimate.ratio,
        interval=estimate.interval(0.05),
        rounds=estimate.rounds,
    )


def _speeds(pair: _Pair) -> list[HostSpeed]:
    """Twice each and in turn, since a host's speed drifts."""
    found: list[list[HostSpeed]] = [[], []]
    for at in (0, 1, 1, 0):
        ready, scenario = pair[at].side.ready(), Scenario(name="speed", folder=disk.folder("empty"))
        launched = ready and ready.launch(scenario, 120, arguments=lambda at: guest_call(at.guest, "speed"))
        if not launched or "speed" not in launched.outcome.facts:
            return []
        found[at].append(HostSpeed(**json.loads(launched.outcome.facts["speed"])))
    rates = ("core", "memory", "disk", "steal")
    return [own[0].but(**{key: fmean(getattr(each, key) for each in own) for key in rates}) for own in found]


def _cores_used(trials: MixTrials, slow: Original) -> float | None:
    outcomes = [trial.outcome for trial in trials.session.trials if trial.cell == slow.name and trial.round]
    return (
        median(used)
        if (used := [each.cpu / each.wall for each in outcomes if each.cpu and each.wall])
        else None
    )


def _remedy(split: Split, fast: str, slow: str) -> str:
    """By the evidence, which proves nothing."""
    if split.speeds:
        ours, theirs = split.speeds
        if split.is_short_of_cores:
            what = "raise its CPU quota to" if theirs.quota else "give it"
            return comment(
                f"on {slow}, {what} {ours.usable:g} cores, as in `srun --cpus-per-task {ours.usable:.0f}`"
            )
        if theirs.steal > ours.steal + 0.1:
            return comment(f"move from {slow} to a machine whose cores are not shared")
    return comment(f"for the host's part, run it on a machine like {fast}")
