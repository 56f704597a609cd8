"""The one thing that launches scenarios. It owns the budget, warm-up, resuming and progress.

A job asks it for rounds, which pair sides for a verdict, or for single trials, which steer a search.
"""

import time
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from itertools import compress
from random import Random
from statistics import fmean

from envlag.measure import contention, methods, work
from envlag.measure.code import code_digest
from envlag.measure.commits import at_commit
from envlag.measure.options import Options
from envlag.measure.preparation import Preparation
from envlag.model.errors import BadInput, OutOfBudget
from envlag.model.matrix import Revision
from envlag.model.quantities import format_duration
from envlag.model.run import Plan
from envlag.model.scenario import Scenario
from envlag.model.shell import quoted
from envlag.model.trial import Outcome, Purpose, Trial
from envlag.runtimes import outcomes
from envlag.runtimes.contents.workshop import workshop
from envlag.runtimes.trials import Launched, Ready
from envlag.stats.pace import Race
from envlag.store.runs import RunFolder

_SHORTEST_DEADLINE = 60.0
_PROFILING = 0.05  # of the budget, for each of a hunt's two sides


@dataclass(frozen=True)
class Side:
    """What is launched: some code, in an environment, on a host."""

    name: str
    """Its trials carry it as their cell."""
    code: Scenario
    ready: Callable[[], Ready | None]
    """The environment on its host, or None if it cannot be built. Not called while stored trials serve."""
    cold: bool = True
    """Its first launch reads its files from the disk, so that one is only a warm-up."""

    def impatient(self, seconds: float) -> "Side":
        """The same, taken to hang after this long."""
        patience = max(_SHORTEST_DEADLINE, seconds)
        return replace(self, code=self.code.but(deadline=min(patience, self.code.deadline or patience)))


@dataclass
class _Watch:
    """Times the sides that are launched at once."""

    names: list[str]
    started: datetime
    seconds: float = 0.0


Wanted = Callable[[Sequence[Trial]], Iterable[Sequence[Side]]]
"""The trials so far -> the rounds that could come next, the most useful first. A round has one scenario.

It must be pure, so that a resumed run carries on as the first would have.
"""


def spent(trials: Iterable[Trial]) -> float:
    """A cell that hangs or crashes does not take the others' time."""
    return sum(trial.elapsed for trial in trials if not trial.outcome.failed)


def _times(trials: Iterable[Trial]) -> dict[tuple[str, str], list[float]]:
    """A scenario and a side -> what each of its rounds took of the budget."""
    times: dict[tuple[str, str], list[float]] = defaultdict(list)
    for trial in trials:
        if trial.round and trial.outcome.ending == "done":
            times[trial.scenario, trial.cell].append(trial.elapsed)
    return times


def deadline_of(scenario: Scenario, budget: float) -> float:
    return scenario.deadline or max(budget, _SHORTEST_DEADLINE + (scenario.duration or 0))


class Session:
    def __init__(
        self, plan: Plan, folder: RunFolder, preparation: Preparation, options: Options, began: float
    ) -> None:
        self.plan, self.folder, self.preparation = plan, folder, preparation
        self.progress = preparation.progress
        self.budget = options.budget or plan.budget
        self.trials = [self._as_read_now(trial) for trial in folder.trials()]
        self.interrupted = False
        self.out_of_budget = False
        """Something was asked for that the budget could not pay."""
        self.held = ExitStack()
        """What lasts as long as the session."""
        self._at_commits: dict[tuple[str, Revision], Scenario] = {}
        self._script_flags, self._began = options.script_flags, began
        self._first = self._number
        self._cores = {trial.scenario: trial.cores for trial in self.trials}
        self._stored: dict[tuple[str, str, Purpose], deque[Trial]] = defaultdict(deque)
        for trial in self.trials:
            if not trial.round:
                self._stored[trial.scenario, trial.cell, trial.purpose].append(trial)

    @property
    def left(self) -> float:
        return self.budget - spent(self.trials)

    @property
    def seconds(self) -> float:
        """Wall time, as if the run had never been interrupted."""
        return time.monotonic() - self._began

    def side(self, cell: str, scenario: Scenario) -> Side:
        revision = next((each.revision for each in self.plan.matrix.cells if each.name == cell), None)
        return Side(cell, self.code_at(scenario, revision), lambda: self.preparation.ready[cell])

    def code_at(self, scenario: Scenario, revision: Revision | None) -> Scenario:
        if revision and (scenario.name, revision) not in self._at_commits:
            with self.progress.step(f"Checking out {revision.commit[:7]}", quiet=True):
                scratch = self.held.enter_context(workshop())
                self._at_commits[scenario.name, revision] = at_commit(scenario, revision, scratch)
        return self._at_commits[scenario.name, revision] if revision else scenario

    @contextmanager
    def interruptible(self) -> Iterator[None]:
        """Ctrl-C ends the block and all further launches. What is known by then is still reported."""
        try:
            yield
        except KeyboardInterrupt:
            if not self.interrupted:
                self.progress.say("Interrupted. Every finished trial is kept.")
            self.interrupted = True

    def rounds(self, wanted: Wanted, after: Callable[[Sequence[Side]], None] = lambda sides: None) -> None:
        """Launches rounds, each in shuffled order, until none is wanted or none that is can be paid for."""
        with self.interruptible():
            if not self.interrupted:
                self._finish_round(wanted)
            while not self.interrupted and (sides := self._affordable(wanted(self.trials))):
                self._round(sides, self.trials)
                after(sides)

    def trial(
        self,
        side: Side,
        purpose: Purpose,
        *,
        keep: float = 0.0,
        like: Trial | None = None,
        race: Race | None = None,
    ) -> Trial | None:
        """One more trial of a side, or None if it cannot be built. A resumed run gets its stored ones first.

        It is timed as `like` was, and ended once it is plain which side of a `race` it keeps pace with.
        Raises OutOfBudget where no more than `keep` seconds are left, and after Ctrl-C.
        """
        if stored := self._stored[side.code.name, side.name, purpose]:
            return stored.popleft()
        warms_up = purpose in ("profile", "warmup")
        if not warms_up and self.left <= keep:
            self.out_of_budget = True
        elif not self.interrupted:
            with self.interruptible():
                failure = None if warms_up else self._warm_up(side)
                return failure or self._launch(side, purpose, like=like, race=race)
        raise OutOfBudget

    def side_by_side(self, sides: Sequence[Side], purpose: Purpose, like: Trial) -> list[Trial]:
        """As `trial`, for sides that have run before: one more of each, at once, by the method of `like`."""
        queues = [self._stored[side.code.name, side.name, purpose] for side in sides]
        if all(queues):
            return [stored.popleft() for stored in queues]
        if self.left <= 0:
            self.out_of_budget = True
        elif not self.interrupted:
            with self.interruptible():
                stride = max(1, max(like.splits, default=0) // like.steps)
                way = methods.Way(like.method, like.mark, stride, like.outcome.crowded)
                entrants, random = self._entrants(sides), Random(f"{self.plan.seed} {self._number}")
                with self._launching(sides, purpose) as watch:
                    launches = methods.together(way, entrants, random)
                pairs = zip(sides, launches, strict=True) if len(entrants) == len(sides) else ()
                return [self._store(side, launched, watch, purpose, None, way) for side, launched in pairs]
        raise OutOfBudget

    def forgive(self, side: Side) -> None:
        """Its stored failures are not handed out again, so that a resumed run gives it another go."""
        for key, stored in self._stored.items():
            if key[:2] == (side.code.name, side.name):
                self._stored[key] = deque(trial for trial in stored if not trial.outcome.failed)

    def less_work(self, trial: Trial, others: Sequence[Trial]) -> str:
        """What shows that a trial did less than each of the others, if anything does."""
        return work.less_work(self.plan, trial, others)

    def _as_read_now(self, trial: Trial) -> Trial:
        """Format 1 may hold a median of numbers without their units, which would not pair with new trials."""
        if trial.printed is not None or trial.outcome.ending != "done":
            return trial
        scenario = next(each for each in self.plan.matrix.scenarios if each.name == trial.scenario)
        log = self.folder.log(trial)
        outcome = outcomes.read_again(scenario, trial.outcome, log)
        return trial.but(outcome=outcome, printed=work.printed(log)) if log else trial

    def _affordable(self, rounds: Iterable[Sequence[Side]]) -> Sequence[Side]:
        """One round gives no interval. So a run's first round, and any side's second, are never refused.

        The time for second rounds is set aside, or they would overrun the budget.
        """
        times, wanted = _times(self.trials), list(rounds)
        known = [[times.get((side.code.name, side.name), []) for side in sides] for sides in wanted]
        prices = [sum(map(fmean, filter(None, each))) for each in known]
        is_second = [1 in map(len, each) for each in known]
        free = self.left - sum(compress(prices, is_second))
        for sides, price, is_owed in zip(wanted, prices, is_second, strict=True):
            if not times or is_owed or free > price:
                return sides
        self.out_of_budget |= bool(wanted)
        return ()

    def _finish_round(self, wanted: Wanted) -> None:
        """What an interruption left of the last one, unless its sides were to run together."""
        if not self.trials or not (last := self.trials[-1]).round or last.method != "whole":
            return
        begun = [
            trial for trial in self.trials if (trial.scenario, trial.round) == (last.scenario, last.round)
        ]
        before, launched = self.trials[: -len(begun)], {trial.cell for trial in begun}
        for sides in wanted(before):
            if sides[0].code.name == last.scenario and launched <= {side.name for side in sides}:
                self._round(sides, before, launched)
                return

    def _round(self, sides: Sequence[Side], before: Sequence[Trial], done: Iterable[str] = ()) -> None:
        scenario = sides[0].code.name
        number = 1 + max((trial.round or 0 for trial in before if trial.scenario == scenario), default=0)
        random = Random(f"{self.plan.seed} {scenario} {number}")
        waiting = [side for side in random.sample(sides, len(sides)) if side.name not in done]
        # After a failed warm-up the round is planned again, without that side.
        failures = [failure for side in waiting if (failure := self._warm_up(side, for_round=True))]
        if not failures:
            way = methods.Way() if done else self._way(waiting)
            is_whole = way.method == "whole" and not way.crowded
            trials = (
                self._alone(waiting, number) if is_whole else self._together(waiting, number, way, random)
            )
            failures = [trial for trial in trials if trial.outcome.ending != "done"]
        for trial in failures:
            self.progress.say(f"{scenario} failed in {trial.cell}. {trial.outcome.reason.splitlines()[0]}")

    def _way(self, sides: Sequence[Side]) -> methods.Way:
        self._keep_to_free_cores(sides)
        code, own = sides[0].code, [trial for trial in self.trials if trial.scenario == sides[0].code.name]
        broken = {trial.cell for trial in own if trial.round and trial.outcome.ending != "done"}
        if not methods.has_a_choice(self.plan, code):
            return methods.Way()
        if any(trial.purpose == "retaken" and trial.cell not in broken for trial in own):
            return methods.Way()  # a side has run alone that did not beside the others
        ready, plain = (
            list(filter(None, map(self._ready, sides))),
            list(filter(None, map(self._plain, sides))),
        )
        return methods.choose(self.plan, code, ready, plain)

    def _keep_to_free_cores(self, sides: Sequence[Side]) -> None:
        name = sides[0].code.name
        latest = [trial.outcome for trial in self.trials if trial.scenario == name][-len(sides) :]
        if not self._cores.get(name) and (free := contention.free_cores(self.plan, latest)):
            self._cores[name] = free
            self.progress.say(f"Other programs are taking cores, so each side of {name} gets only {free}.")

    def _ready(self, side: Side) -> Ready | None:
        ready, cores = side.ready(), self._cores.get(side.code.name)
        return replace(ready, cores=cores) if ready and cores else ready

    def _alone(self, sides: Sequence[Side], round: int) -> list[Trial]:
        return list(filter(None, [self._launch(side, "sample", round) for side in sides]))

    def _entrants(self, sides: Sequence[Side]) -> list[methods.Entrant]:
        return [
            methods.Entrant(ready, side.code, deadline_of(side.code, self.budget))
            for side in sides
            if (ready := self._ready(side))
        ]

    def _together(self, sides: Sequence[Side], round: int, way: methods.Way, random: Random) -> list[Trial]:
        """Two copies may want one port or one file, so whatever goes wrong here is launched again alone."""
        entrants = self._entrants(sides)
        with self._launching(sides, f"round {round}") as watch:
            launches = dict(zip(watch.names, methods.together(way, entrants, random), strict=False))
        watch.names, begun, rest = list(launches), sides[: len(launches)], sides[len(launches) :]
        if not way.stride and all(launched.turns == 1 for launched in launches.values()):
            way = methods.Way()

        def store(chosen: Iterable[Side], round: int | None) -> list[Trial]:
            purpose: Purpose = "sample" if round else "retaken"
            return [self._store(side, launches[side.name], watch, purpose, round, way) for side in chosen]

        # The host's speed may have changed since the warm-up, so it takes a fresh one to be sure.
        passed = {t.cell for t in self.trials if (t.scenario, t.method) == (sides[0].code.name, "duet")}
        is_biased = (
            self.plan.method is None
            and not passed >= launches.keys()
            and methods.is_biased(way, launches.values(), map(self._plain, begun))
            and methods.is_biased(way, launches.values(), (self._launch(side, "warmup") for side in begun))
        )
        beside = begun[1:] if way.method == "whole" and not way.crowded else begun
        amiss = [side for side in beside if is_biased or launches[side.name].outcome.failed]
        others = [side for side in begun if side not in amiss]
        store(amiss, None)
        retaken = self._alone(amiss, round)
        if all(trial.outcome.failed for trial in retaken):
            return retaken + store(others, round) + self._alone(rest, round)
        store(others, None)  # they cannot be paired with a launch that had the host to itself
        return retaken + self._alone([*others, *rest], round)

    def _plain(self, side: Side) -> Trial | None:
        """Its first launch that shows what kind of work it does."""
        own = (t for t in self.trials if (t.cell, t.scenario) == (side.name, side.code.name))
        cores = self._cores.get(side.code.name)
        done = (trial for trial in own if trial.outcome.ending == "done" and trial.cores == cores)
        return next((trial for trial in done if trial.purpose != "profile" and trial.method != "duet"), None)

    def _warm_up(self, side: Side, for_round: bool = False) -> Trial | None:
        """Gives the warm-up launch, if there was one and it failed."""
        own = (t for t in self.trials if (t.cell, t.scenario) == (side.name, side.code.name))
        # Another host keeps nothing from an earlier login.
        since = self._first if any(cell.environment.is_far for cell in self.plan.matrix.cells) else 0
        is_warm = any(trial.outcome.ending == "done" and trial.number >= since for trial in own)
        is_unknown = for_round and methods.has_a_choice(self.plan, side.code) and not self._plain(side)
        if not side.cold or side.code.phases or (is_warm and not is_unknown):
            return None
        trial = self._launch(side, "warmup")
        return trial if trial and trial.outcome.ending != "done" else None

    def _launch(
        self,
        side: Side,
        purpose: Purpose,
        round: int | None = None,
        like: Trial | None = None,
        race: Race | None = None,
    ) -> Trial | None:
        if not (ready := self._ready(side)):
            return None
        deadline = deadline_of(side.code, self.budget)
        profile = max(1, _PROFILING * self.budget) if purpose == "profile" else 0
        way = methods.Way("duet" if like and like.method == "duet" else "whole")
        stage = f"round {round}" if round else purpose.replace("warmup", "warm-up")
        with self._launching([side], stage) as watch:
            if race and like:
                launched = methods.until_plain(ready, side.code.but(mark=like.mark), deadline, race)
            else:
                launched = ready.launch(side.code, deadline, profile=profile, unqueued=way.method == "duet")
        return self._store(side, launched, watch, purpose, round, way)

    @contextmanager
    def _launching(self, sides: Sequence[Side], stage: str) -> Iterator[_Watch]:
        code, watch = sides[0].code, _Watch([side.name for side in sides], datetime.now(UTC))
        left, clock = format_duration(max(0, self.left)), time.perf_counter()
        what = f"Launch {self._number}: {code.name} in {', '.join(watch.names)}, {stage}; {left} left"
        with self.progress.step(what, quiet=True):
            yield watch
            watch.seconds = time.perf_counter() - clock
        # Not `code` itself, which may be a commit's.
        named = next((each for each in self.plan.matrix.scenarios if each.name == code.name), code)
        if (digest := self.plan.sources.get(code.name)) and code_digest(named) != digest:
            raise BadInput(
                f"The code of {code.name} changed during the run, so its samples cannot be pooled.",
                f"Undo the change and continue with `--resume {quoted(str(self.folder.path))}`,"
                " or start a new run.",
            )

    @property
    def _number(self) -> int:
        return self.trials[-1].number + 1 if self.trials else 1

    def _store(
        self,
        side: Side,
        launched: Launched,
        watch: _Watch,
        purpose: Purpose,
        round: int | None,
        way: methods.Way,
    ) -> Trial:
        trial = Trial(
            number=self._number,
            scenario=side.code.name,
            cell=side.name,
            purpose=purpose,
            round=round,
            started=watch.started,
            elapsed=watch.seconds / len(watch.names),
            outcome=launched.outcome if self._script_flags else _naming_keys(launched.outcome),
            method=way.method,
            mark=way.mark,
            steps=launched.turns,
            splits=launched.splits,
            projected=launched.projected if launched.outcome.ending == "stopped" else None,
            cores=self._cores.get(side.code.name),
            printed=work.printed(launched.log),
        )
        self.folder.write_trial(trial, launched.log, launched.profile)
        self.trials.append(trial)
        return trial


def _naming_keys(outcome: Outcome) -> Outcome:
    """Only the first line is envlag's advice. The rest is the script's output."""
    advice, *rest = outcome.reason.partition("\n")
    advice = advice.replace("`--deadline`", "the scenario's key `deadline`")
    advice = advice.replace("`--until` or `--for`", "its key `until` or `for`")
    return outcome.but(reason="".join([advice, *rest]))
