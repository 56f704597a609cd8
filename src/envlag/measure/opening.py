"""Opens a run, new or resumed, as far as its locks. Bad input stops here, before any folder is made."""

import secrets
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from datetime import datetime
from importlib.metadata import version

from envlag.measure.code import ANEW, check_unchanged, code_digest
from envlag.measure.launcher import Launcher
from envlag.measure.preparing import Preparation
from envlag.measure.turn import host_turn
from envlag.model.advice import Wishes
from envlag.model.errors import BadInput, HostFault
from envlag.model.host import RuntimeName
from envlag.model.matrix import Matrix
from envlag.model.progress import Progress
from envlag.model.run import Metric, Plan, Task
from envlag.model.shell import quoted
from envlag.model.thread import Thread
from envlag.runtimes import leftovers
from envlag.runtimes.choice import Runtimes
from envlag.store import room
from envlag.store.runs import RunFolder

DEFAULT_BUDGET = 600.0
_NOTES_SHOWN = 5


@dataclass(frozen=True)
class Options:
    runtime: RuntimeName | None = None
    budget: float | None = None
    metric: Metric = "time"
    margin: float = 0.1
    refresh: bool = False
    min_gap: float = 1.25
    newest: bool = False
    same_work: bool = False
    thread: Thread | None = None
    wishes: Wishes = field(default_factory=Wishes)
    script_flags: bool = True
    """The task takes `--deadline` and the like. Otherwise only a scenario's keys can say them."""


@dataclass(frozen=True)
class OpenRun:
    plan: Plan
    folder: RunFolder
    preparation: Preparation
    launcher: Launcher
    clock_start: float
    """As if the run had never been interrupted."""


@contextmanager
def opened(
    task: Task, subject: Matrix | RunFolder, options: Options, progress: Progress
) -> Iterator[OpenRun]:
    """`subject` is what to measure, or the run to resume."""
    stored = subject.plan() if isinstance(subject, RunFolder) else None
    matrix = subject if isinstance(subject, Matrix) else subject.plan().matrix
    runtimes = Runtimes(stored.runtime if stored else options.runtime, [c.environment for c in matrix.cells])
    for notice in runtimes.notices:
        progress.say(notice)
    preparation = Preparation(matrix, runtimes, progress, needs_all=task in ("compare", "why", "advise"))
    with host_turn(progress), ExitStack() as stack:
        start = time.monotonic()
        runtimes.remove_leftovers()
        if isinstance(subject, RunFolder):
            folder, plan = subject, subject.plan()
            stack.enter_context(_resumable(folder, task, progress))
            _check_resumable(task, folder, plan, runtimes)
            preparation.lock(folder.locks(plan))
            preparation.check_needs()
            before = folder.result()
            start -= before.seconds if before else sum(trial.elapsed for trial in folder.trials())
            folder.drop_result()
        else:
            preparation.lock(refresh=options.refresh)
            preparation.check_needs()
            plan = new_plan(task, preparation.matrix, options, runtimes.name)
            folder = RunFolder.create(plan, runtimes.host())
            stack.enter_context(_resumable(folder, task, progress))
        for cell, lock in preparation.locks.items():
            folder.write_lock(plan, cell, lock)
            for note in lock.notes[:_NOTES_SHOWN]:
                progress.say(f"{cell}: {note}")
            if (more := len(lock.notes) - _NOTES_SHOWN) > 0:
                progress.say(f"{cell}: {more} more notes are in the report.")
        launcher = Launcher(folder, options.budget or plan.budget, progress, options.script_flags)
        yield OpenRun(plan, folder, preparation, launcher, start)


@contextmanager
def _resumable(folder: RunFolder, task: Task, progress: Progress) -> Iterator[None]:
    try:
        with folder.held(progress), room.explained():
            leftovers.sweep()  # the one that held the run may have been killed
            yield
    except HostFault as error:
        error.resume = f"{task} --resume {quoted(str(folder.path))}"
        raise


def new_plan(task: Task, matrix: Matrix, options: Options, runtime: RuntimeName) -> Plan:
    return Plan(
        task=task,
        envlag=version("envlag"),
        started=datetime.now().astimezone(),
        runtime=runtime,
        matrix=matrix,
        metric=options.metric,
        margin=options.margin,
        budget=options.budget or matrix.budget or DEFAULT_BUDGET,
        seed=secrets.randbits(32),
        sources={scenario.name: code_digest(scenario) for scenario in matrix.scenarios},
        min_gap=options.min_gap,
        newest=options.newest,
        thread=options.thread,
        wishes=options.wishes,
    )


def _check_resumable(task: Task, folder: RunFolder, plan: Plan, runtimes: Runtimes) -> None:
    if plan.task != task:
        raise BadInput(f"{folder.path} was made by `{plan.task}`.", f"Use `envlag {plan.task} --resume`.")
    if folder.host().id != runtimes.host().id:
        raise BadInput(f"{folder.path} was measured on another host.", ANEW)
    unlocked = {cell.name for cell in plan.matrix.cells} - folder.locks(plan).keys()
    if lost := sorted(unlocked & {trial.cell for trial in folder.trials()}):
        raise BadInput(f"{folder.path} has lost the lock that {lost[0]} was measured with.", ANEW)
    check_unchanged(plan)
