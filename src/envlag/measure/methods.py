"""The ways to launch a round so that its sides meet the same noise, and which one suits the work.

A shared host's speed drifts within seconds. Whole launches, one after the other, carry all of that drift.
Sides that share a core, or take turns at every step, meet the same drift, and it cancels. Either can be
biased, so it is only chosen where each side has shown by itself that it will not be.
"""

import math
import re
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from dataclasses import replace
from random import Random
from typing import NamedTuple

import psutil

from envlag.measure import work
from envlag.measure.code import follows_the_clock
from envlag.model.environment import Environment
from envlag.model.run import Plan
from envlag.model.scenario import Scenario
from envlag.model.trial import Method, Outcome, Sample, Trial
from envlag.runtimes import hardware
from envlag.runtimes.runtime import FAR
from envlag.runtimes.trials import Launch, Launched, Ready
from envlag.stats.pace import Race
from envlag.stats.verdict import LARGE_GAP

_SHORTEST = 0.1  # seconds. Below it, starting the launch is most of the noise
_READING, _STALL = 0.05, 0.2  # seconds that any launch may wait for its files: as a rule, and now and then
_BUSY, _ALONE, _IDLE = 0.85, 0.9, 0.07
_SHORTEST_TURN = 0.05  # seconds, since a turn begins with cold caches
_FEWEST_MARKS, _MOST_LINES_A_SECOND = 4, 500
_MEMORY_TO_SPARE = 1.5
_SCOUTED_STEPS, _SCOUTED_SECONDS = 2, 0.3
_LONG_START, _STARTS_A_CORE = 2.0, 2  # seconds, and launches


class Way(NamedTuple):
    method: Method = "whole"
    mark: str | None = None
    """In turns: the pattern of the lines that end a step. Phases always do."""
    stride: int = 1
    """Marks in one turn. 0 is not known: each side then takes its first steps alone, to show that."""
    crowded: bool = False
    """The sides start up at once, and each is held at the end of its warm-up until all have got there."""


class Entrant(NamedTuple):
    ready: Ready
    code: Scenario
    deadline: float


def has_a_choice(plan: Plan, code: Scenario) -> bool:
    """A script's own clock runs on while it waits for another side, and memory has no noise to cancel."""
    return plan.method != "whole" and plan.metric == "time" and not (code.cost or code.rate or code.duration)


def choose(plan: Plan, code: Scenario, sides: Sequence[Ready], plain: Sequence[Trial]) -> Way:
    """`plain` holds a launch of each side that has had one. A script that warms itself up may have none."""
    way, outcomes = _method(plan, code, sides, plain), [trial.outcome for trial in plain]
    if way.method == "duet" or not 2 <= len(sides) == len(plain) or not _can_share(sides, outcomes):
        return way
    starts = list(map(_uncounted_start, outcomes))
    if code.until or min(starts) < _LONG_START:
        return way
    if plan.thread:
        return way._replace(crowded=plan.thread.start_together)
    # A gap in start-up must still get its rounds.
    return way._replace(crowded=max(starts) < LARGE_GAP * min(starts) and not follows_the_clock(code))


def _uncounted_start(outcome: Outcome) -> float:
    """The seconds before its warm-up, where they are no part of its cost."""
    first = next((phase for phase in outcome.phases if phase.work or phase.name == "warm-up"), None)
    return first.start if first and outcome.work and not first.work else 0


def _method(plan: Plan, code: Scenario, sides: Sequence[Ready], plain: Sequence[Trial]) -> Way:
    outcomes, is_free = [trial.outcome for trial in plain], plan.method is None
    if len(sides) < 2 or (is_free and not _can_share(sides, outcomes)):
        return Way()
    if len(plain) < len(sides):
        is_unknown = code.phases and is_free and not outcomes
        return Way("turns", stride=0) if is_unknown else Way()
    # A duet takes out the waits of the launched process alone, and a command's child may do the work.
    if plan.method == "duet" and code.command and not all(map(_is_one_busy_thread, outcomes)):
        return Way()
    is_single = all(map(_is_one_busy_thread, outcomes)) and not follows_the_clock(code)
    if plan.method == "duet" or (is_free and is_single):
        return Way("duet")
    # A wait that has begun runs out while its side is frozen, so turns would hide a side that waits more.
    if is_free and any(each.idle is None or each.idle > _IDLE for each in outcomes):
        return Way()
    if all(each.work for each in outcomes):
        steps = min(sum(bool(phase.work) for phase in each.phases) for each in outcomes)
        return Way("turns", stride=_stride(outcomes, steps)) if steps > 1 else Way()
    if is_free and not _may_unbuffer(code, [each.environment for each in sides], plain):
        return Way()
    mark, steps = _mark(code, plain)
    return Way("turns", mark, _stride(outcomes, steps)) if mark else Way()


def _can_share(sides: Sequence[Ready], outcomes: Sequence[Outcome]) -> bool:
    """A CPU quota refills while its side waits, and a GPU neither stops with its process nor holds two."""
    limits = [each.environment.limits for each in sides]
    memory = sum(each.peak_memory or 0 for each in outcomes)
    return (
        len({(each.runtime.name, each.environment.limits.cores) for each in sides}) == 1
        and sides[0].runtime.name != FAR
        and not any(each.cpus or each.gpus for each in limits)
        and all(each.wall >= _SHORTEST for each in outcomes)
        and _MEMORY_TO_SPARE * memory < psutil.virtual_memory().available
    )


def _is_one_busy_thread(outcome: Outcome) -> bool:
    if outcome.main_cpu is None or outcome.queued is None:
        return False
    awake = outcome.wall - outcome.queued
    waits = awake - outcome.main_cpu > max((1 - _BUSY) * awake, _READING)
    return not waits and outcome.main_cpu >= _ALONE * (outcome.cpu or 0)


def _may_unbuffer(code: Scenario, environments: Sequence[Environment], plain: Sequence[Trial]) -> bool:
    """Lines only come in time if they are not buffered, which must cost little and hide no difference."""
    rates = (sum(line.count for line in trial.printed or ()) / trial.outcome.wall for trial in plain)
    alike = len({each.env.get("PYTHONUNBUFFERED") for each in environments}) == 1
    return alike and max(rates) <= _MOST_LINES_A_SECOND and not follows_the_clock(code)


def _mark(code: Scenario, plain: Sequence[Trial]) -> tuple[str | None, int]:
    """The pattern of a line that every side prints again and again, and how often it does."""
    lines = [trial.printed or () for trial in plain]
    if given := code.mark or code.until:
        return given, min(sum(line.count for line in each if re.search(given, line.last)) for each in lines)
    steps = [dict(work.steps(each)) for each in lines]
    counts = {words: min(each.get(words, 0) for each in steps) for words in steps[0]}
    words = max(counts, key=counts.__getitem__, default=())
    if counts.get(words, 0) < _FEWEST_MARKS:
        return None, 0
    return "(?i)" + ".*".join(words[:3]) if words else r"\d", counts[words]


def _stride(outcomes: Sequence[Outcome], marks: int) -> int:
    steady = (sum(p.seconds for p in each.phases if p.work) or each.wall for each in outcomes)
    return _marks_in_a_turn(min(steady), marks)


def _marks_in_a_turn(seconds: float, marks: int) -> int:
    return max(1, math.ceil(_SHORTEST_TURN * marks / max(seconds, 1e-3)))


def is_biased(way: Way, launches: Iterable[Launched], plain: Iterable[Trial | None]) -> bool:
    """Whether a side that shared a core did not behave as in its plain launch."""
    pairs = ((launched.outcome, trial) for launched, trial in zip(launches, plain, strict=False))
    done = ((outcome, trial.outcome) for outcome, trial in pairs if trial and outcome.ending == "done")
    return way.method == "duet" and any(_is_changed(*each) for each in done)


def _is_changed(outcome: Outcome, plain: Outcome) -> bool:
    # Work that lasts a set time gets half as much done beside another, and takes no longer.
    took = outcome.wall + (queued := outcome.queued or 0)
    did_less = (outcome.main_cpu or 0) < 0.75 * (plain.main_cpu or 0)
    clocked = did_less and queued > 0.3 * took and took < 1.1 * plain.wall + _STALL
    waited = 1 - (outcome.main_cpu or 0) / outcome.wall
    return clocked or (waited > 2 * (1 - _BUSY) and waited * outcome.wall > _STALL)


def together(way: Way, entrants: Sequence[Entrant], random: Random) -> list[Launched]:
    """Where one side's first steps rule turns out, those after it are not launched."""
    with ExitStack() as stack:
        return (_duet if way.method == "duet" else _turns)(way, entrants, random, stack)


def _duet(way: Way, entrants: Sequence[Entrant], random: Random, stack: ExitStack) -> list[Launched]:
    core = random.randrange(1 << 16)
    launches = [
        stack.enter_context(ready.start(code, deadline * len(entrants), core=core))
        for ready, code, deadline in entrants
    ]
    for launch in launches:
        launch.wait_until_held()
    for launch in launches:
        launch.resume()
    return [launch.wait() for launch in launches]


def _turns(way: Way, entrants: Sequence[Entrant], random: Random, stack: ExitStack) -> list[Launched]:
    """Each starts up, as far as its first mark. Then they go on one at a time, the others frozen."""
    launches: list[Launch] = []
    turns, running, stride = [1] * len(entrants), [], way.stride
    at_once = _STARTS_A_CORE * (entrants[0].ready.cores or len(hardware.usable_cores())) if way.crowded else 1
    for at in range(len(entrants)):
        free = psutil.virtual_memory().available
        for ready, code, deadline in entrants[len(launches) : at + at_once]:
            started = ready.start(code.but(mark=way.mark), deadline, turns=True, crowded=way.crowded)
            launches.append(stack.enter_context(started))
        launch = launches[at]
        if not launch.advance():
            launch.wait()  # clearing up must not fall into another's turn
            continue
        running.append(at)
        if not way.stride:
            steps, left = _first_steps(launch), psutil.virtual_memory().available
            seconds, idle = sum(step.seconds for step in steps), sum(step.idle for step in steps)
            if not steps or idle > _IDLE * seconds or left < 2 * _MEMORY_TO_SPARE * (free - left):
                return [launch.wait() for launch in launches[::-1]][::-1]
            stride = max(stride, _marks_in_a_turn(seconds, len(steps)))
    while running and way.method == "turns":
        for at in random.sample(running, len(running)):
            if len(launches[at].advance(stride)) == stride:
                turns[at] += 1
            else:
                running.remove(at)
                launches[at].wait()
    return [replace(launch.wait(), turns=count) for launch, count in zip(launches, turns, strict=True)]


def _first_steps(launch: Launch) -> list[Sample]:
    """Enough to show whether it waits, or none where it ends first."""
    steps: list[Sample] = []
    while len(steps) < _SCOUTED_STEPS or sum(step.seconds for step in steps) < _SCOUTED_SECONDS:
        wanted = max(_SCOUTED_STEPS, len(steps))
        if len(more := launch.advance(wanted)) < wanted:
            return []
        steps += more
    return steps


def until_plain(ready: Ready, code: Scenario, deadline: float, race: Race) -> Launched:
    """One launch alone, ended at the first mark at which its cost can be told."""
    with ready.start(code, deadline, turns=True) as launch:
        for mark in race.marks:
            wanted = mark - len(launch.splits)
            if len(launch.advance(wanted)) < wanted:
                break
            if cost := race.projected(launch.splits):
                launch.end()
                return replace(launch.wait(), projected=cost)
        return launch.wait()
