"""Gives the search its launches: builds each mix once, and replays a resumed run's trials first."""

import time
from collections import Counter, deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from envlag.differences.changes import Side
from envlag.jobs.why.search import OutOfBudget
from envlag.measure.opening import OpenRun
from envlag.model.errors import BuildFailed, CannotRunHere, Unsolvable
from envlag.model.explanation import TriedMix
from envlag.model.progress import Progress
from envlag.model.trial import Purpose, Trial
from envlag.runtimes import surveys
from envlag.runtimes.runtime import Mixer
from envlag.runtimes.trials import Ready

_PATIENCE = 10  # times the slower side's launch, after which a mix is taken to hang


@dataclass
class MixTrials:
    current: OpenRun
    mixer: Mixer
    progress: Progress
    interrupted: bool = False
    cut_short: bool = False
    notices: list[str] = field(default_factory=list)
    tried: dict[tuple[tuple[str, ...], str | None], TriedMix] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.tried = {(mix.taken, mix.release): mix for mix in self.current.folder.mixes()}
        self._ready: dict[str, Ready | None] = {}
        self._stored: dict[tuple[str, Purpose], deque[Trial]] = {}
        self._rounds: Counter[str] = Counter()
        for trial in self.current.launcher.trials:
            self._stored.setdefault((trial.cell, trial.purpose), deque()).append(trial)

    @contextmanager
    def interruptible(self) -> Iterator[None]:
        """Ctrl-C ends the block and all launches, and what is known by then is still reported."""
        try:
            yield
        except KeyboardInterrupt:
            self.interrupted = self.cut_short = True

    def side(self, cell: str, purpose: Purpose) -> Trial:
        trial = self._trial(cell, purpose, lambda: self.current.preparation.ready[cell])
        assert trial
        return trial

    def cost(self, trial: Trial | None) -> float | None:
        return trial.outcome.value(self.current.plan.metric) if trial else None

    def name(self, taken: frozenset[str], release: str | None = None) -> str:
        key = tuple(sorted(taken)), release
        if key not in self.tried:
            sides = {cell.name for cell in self.current.plan.matrix.cells}
            cell = f"mix {len(self.tried) + 1}"
            self._note(TriedMix(cell=f"{cell}'" if cell in sides else cell, taken=key[0], release=release))
        return self.tried[key].cell

    def mix(
        self, taken: frozenset[str], purpose: Purpose, make: Callable[[], Side], release: str | None = None
    ) -> float | None:
        cell = self.name(taken, release)

        def ready() -> Ready | None:
            if cell not in self._ready:
                self._ready[cell] = self._build(self.tried[tuple(sorted(taken)), release], make)
            return self._ready[cell]

        return self.cost(self._trial(cell, purpose, ready))

    def _trial(self, cell: str, purpose: Purpose, ready: Callable[[], Ready | None]) -> Trial | None:
        launcher = self.current.launcher
        self._rounds[cell] += purpose == "sample"
        if stored := self._stored.get((cell, purpose)):
            return stored.popleft()
        # As in any comparison, the two sides get the two rounds that an interval needs.
        due = purpose in ("profile", "warmup") or (purpose == "sample" and self._rounds[cell] <= 2)
        if self.interrupted or (launcher.left <= 0 and not due):
            self.cut_short = True
            raise OutOfBudget
        scenario = self.current.plan.matrix.scenarios[0]
        longest = max((trial.elapsed for trial in launcher.trials if trial.purpose == "sample"), default=0)
        if not scenario.deadline and cell not in self.current.preparation.ready:
            scenario = scenario.model_copy(update={"deadline": max(60, _PATIENCE * longest)})
        with self.interruptible():
            if not (launchable := ready()):
                return None
            number = self._rounds[cell] if purpose == "sample" else None
            return launcher.launch(launchable, cell, scenario, purpose, number)
        raise OutOfBudget

    def _build(self, mix: TriedMix, make: Callable[[], Side]) -> Ready | None:
        start, ready, problem = time.monotonic(), None, ""
        try:
            with self.progress.step(f"Building {mix.cell}", quiet=True):
                ready = self._launchable(make())
        except (Unsolvable, BuildFailed, CannotRunHere) as error:
            problem = error.what
        self._note(mix.model_copy(update={"problem": problem, "seconds": time.monotonic() - start}))
        return ready

    def _launchable(self, side: Side) -> Ready:
        preparation, environment = self.current.preparation, side.environment
        runtime = preparation.runtimes.of(environment)
        runtime.admit(environment)
        if environment.existing:
            places = (
                r.place for r in preparation.ready.values() if r.environment.existing == environment.existing
            )
            return Ready(runtime, next(places), environment, is_mix=True)
        ready = Ready(
            runtime, self.mixer.build(side.lock, environment, self.progress), environment, is_mix=True
        )
        surveys.check(surveys.survey(ready), side.lock)
        return ready

    def _note(self, mix: TriedMix) -> None:
        self.tried[mix.taken, mix.release] = mix
        self.current.folder.write_mixes(self.tried.values())
