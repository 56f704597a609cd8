"""A trial: one launch of one scenario in one environment."""

from datetime import datetime
from typing import Literal

from envlag.model.frozen import Frozen

Ending = Literal["done", "failed", "timed_out", "out_of_memory", "stopped"]
"""`stopped` is a launch that envlag ended early, since it had seen enough. It has no cost."""
Purpose = Literal["warmup", "sample", "profile", "search", "confirm", "release", "retaken"]
"""A `retaken` launch went wrong beside the other sides, and was launched again alone."""
UNCOUNTED: tuple[Purpose, ...] = ("warmup", "profile", "retaken")
Method = Literal["whole", "turns", "duet"]
"""How a round's sides are launched: one after the other, in turns at each step, or at once on one core."""

Splits = dict[int, float]
"""The number of a progress mark -> the seconds that a launch had run by then."""

BUSY_CORES = 0.5


class Phase(Frozen):
    name: str
    start: float
    """Seconds since the script was launched."""
    seconds: float
    work: float | None = None
    """Units of work done. Only steady phases have it, and only they count towards the cost."""


class Usage(Frozen):
    """The whole process tree at one moment."""

    at: float
    cores: float
    """CPU seconds per second since the previous moment."""
    memory: int


class GpuUsage(Frozen):
    """One GPU at one moment. What the driver did not give is None."""

    at: float
    busy: float | None = None
    """The share of the last 1/6 s to 1 s in which a kernel ran, whoever launched it."""
    memory: int | None = None
    """Bytes in use on the whole card."""
    power: float | None = None
    """Watts."""
    throttled: tuple[str, ...] | None = None
    """What held its clocks down: `power`, `heat` or `hardware`."""


class GpuTrace(Frozen):
    """One of the GPUs that a trial was given. What the driver did not give is None."""

    uuid: str
    name: str
    usage: tuple[GpuUsage, ...] = ()
    busy: dict[str, float] = {}
    """Phase -> its mean use, for the phases that are long enough for the driver to tell apart."""
    peak_memory: int | None = None
    """Bytes more than were in use before the launch."""
    throttled: float | None = None
    """The share of the steady work in which its clocks were held down."""
    others: int | None = None
    """Processes that were on the card before the launch, or while it ran and after its end."""
    sampling: float | None = None
    """The CPU seconds that the host spent on reading it while the script ran."""


class ProcessFacts(Frozen):
    """What numpy was really bound to in one of the scenario's own processes."""

    role: str
    """`driver`, `ray worker` or `child`."""
    blas: str
    """One of the environment's `blas` words, or the library's file name if it is none of them."""
    library: str | None = None
    blas_version: str | None = None
    blas_kernel: str | None = None
    blas_threads: int | None = None
    torch_threads: int | None = None
    omp_num_threads: str | None = None


class SeenLimits(Frozen):
    """Limits as read from inside the trial. None is no limit, or not readable."""

    cpus: float | None = None
    cores: int | None = None
    memory: int | None = None
    shm: int | None = None


class Sample(Frozen):
    """A launch's work from one progress mark to the next. The first begins at the launch."""

    seconds: float
    """Without those in which it was paused."""
    cpu: float | None
    """CPU seconds of the process tree. None where the system does not show them."""
    work: float | None = None
    """That of the steady phase that has ended. None for a line of output."""
    idle: float = 0.0
    """Seconds in which none of its threads ran."""


class Outcome(Frozen):
    """What one launch measured."""

    ending: Ending
    reason: str = ""
    """Why it is not `done`, with the end of its log."""
    exit_code: int | None = None
    wall: float = 0.0
    """The script's seconds, timed inside. Like every time here, without those in which it was paused."""
    paused: float = 0.0
    """Seconds for which it was held still. The script's own clocks ran on."""
    crowded: bool = False
    """It started up beside other sides, so its times up to the end of its warm-up say nothing."""
    cost: float | None = None
    """Lower is better: seconds, steady seconds per unit of work, the script's number, or 1 over its rate."""
    unit: str = "s"
    """The unit of `cost`, such as `s` or `s/step`; `cost` or `1/rate` for the script's own number."""
    dimension: str | None = None
    """What the script's own number is, by the unit printed beside it: `time`, `time per step`, `size`,
    `rate`, or "" for a bare number. None where that is not known."""
    comma: Literal["decimal", "guessed"] | None = None
    """Its numbers had decimal commas, or ones as in `1,234` that were only taken for thousands."""
    matches: int | None = None
    """How many numbers `cost` or `rate` read. A progress bar counts by its steps, not its drawings."""
    exit_at: str | None = None
    """`FILE:LINE` in the user's files from which the script left by an exit; "" if it ran to its end or
    envlag ended it. None where that is not known."""
    missing_imports: tuple[str, ...] = ()
    """Top-level modules that the user's own files tried to import in the main process, and did not get."""
    left_running: tuple[str, ...] = ()
    """Processes that still ran when the script exited by itself, and were killed."""
    cpu: float | None = None
    """CPU seconds of the process tree."""
    main_cpu: float | None = None
    """Those of the script's main thread."""
    queued: float | None = None
    """Seconds for which that thread was ready and had no core. A duet's times leave them out."""
    idle: float | None = None
    """The share of its work in which none of its threads ran."""
    peak_memory: int | None = None
    other_load: float | None = None
    """Cores that the rest of the host kept busy meanwhile."""
    throttled: float | None = None
    """Seconds, summed over cores, for which a CPU quota held it back. None without a quota."""
    gpu_busy: float | None = None
    """The share of the time in which its busiest GPU ran a kernel. None where that could not be read."""
    gpus: tuple[GpuTrace, ...] = ()
    phases: tuple[Phase, ...] = ()
    usage: tuple[Usage, ...] = ()
    processes: tuple[ProcessFacts, ...] = ()
    limits: SeenLimits = SeenLimits()
    facts: dict[str, str] = {}
    """What the scenario chose to record, such as its device."""

    @property
    def failed(self) -> bool:
        return self.ending not in ("done", "stopped")

    @property
    def disturbed(self) -> bool:
        return (self.other_load or 0) >= BUSY_CORES

    @property
    def work(self) -> float | None:
        counts = [phase.work for phase in self.phases if phase.work is not None]
        return sum(counts) if counts else None

    @property
    def steady_span(self) -> tuple[float, float] | None:
        """From the start of the first steady phase to the end of the last."""
        steady = [phase for phase in self.phases if phase.work]
        return (steady[0].start, steady[-1].start + steady[-1].seconds) if steady else None

    def mismatch(self, other: "Outcome") -> str:
        """Why one's cost may not be divided by the other's, if it may not. This one is named first."""
        if self.unit != other.unit:
            return f"one's cost is in {self.unit} and the other's in {other.unit}"
        if self.dimension is not None and other.dimension not in (None, self.dimension):
            first, second = (f"a {each.dimension or 'number without a unit'}" for each in (self, other))
            return f"one prints {first} and the other {second}"
        if {self.comma, other.comma} == {"decimal", "guessed"}:
            return "one prints decimal commas, and the other's could be those or mark thousands, as in 1,234"
        return ""

    def value(self, metric: str) -> float | None:
        """The sample for `time`, `memory`, `startup` or `phase:NAME`. A failed launch has none."""
        if self.ending != "done":
            return None
        if metric == "time":
            return self.cost
        if metric == "memory":
            return self.peak_memory
        steady = [phase for phase in self.phases if phase.work]
        if metric == "startup":
            # Warm-up is the steady work over again, so it would pass that gap off as start-up's.
            starts = (p.start for p in self.phases if p.work or p.name == "warm-up")
            return None if self.crowded else min(starts, default=None)
        named = [phase for phase in steady if f"phase:{phase.name}" == metric]
        return sum(p.seconds for p in named) / sum(p.work or 0 for p in named) if named else None


class PrintedLine(Frozen):
    """One kind of line in a script's output: those that differ only in their numbers."""

    first: str
    last: str
    count: int


class Trial(Frozen):
    format: Literal[1] = 1
    number: int
    """From 1, in the order of launch. Its log is `trials/NNNN.log`."""
    scenario: str
    cell: str
    purpose: Purpose
    round: int | None = None
    """Samples of a scenario with the same round are paired."""
    started: datetime
    elapsed: float
    """Seconds of the budget, the runtime's own start-up included."""
    outcome: Outcome
    method: Method = "whole"
    mark: str | None = None
    """The pattern of the lines at which it gave up its turn."""
    steps: int = 1
    """The turns that it took."""
    splits: Splits = {}
    """In turns: of its first mark, its last, and a few evenly between."""
    projected: float | None = None
    """The cost that a `stopped` launch was heading for."""
    cores: int | None = None
    """It was given only so many, since other programs had the rest."""
    printed: tuple[PrintedLine, ...] | None = None
    """It shows how far a plain script got. None where that is not known."""
