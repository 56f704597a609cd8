"""Opens a session: on a new run, whose cells it locks, or on a stored run that can be resumed."""

import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager

from envlag.measure.code import ANEW, check_unchanged
from envlag.measure.options import Options
from envlag.measure.preparation import Preparation
from envlag.measure.session import Session
from envlag.measure.turn import host_turn
from envlag.model.errors import BadInput, HostFault
from envlag.model.matrix import Matrix
from envlag.model.progress import Progress
from envlag.model.run import Plan, Task
from envlag.model.shell import quoted
from envlag.runtimes import leftovers
from envlag.runtimes.choice import Runtimes
from envlag.store import room
from envlag.store.runs import RunFolder

_NOTES_SHOWN = 5


@contextmanager
def opened(
    task: Task, subject: Matrix | RunFolder, options: Options, progress: Progress
) -> Iterator[Session]:
    """A session on a new run of a matrix, or on a stored run. Bad input stops before a folder is made."""
    stored = subject.plan() if isinstance(subject, RunFolder) else None
    matrix = subject if isinstance(subject, Matrix) else subject.plan().matrix
    runtimes = Runtimes(stored.runtime if stored else options.runtime, [c.environment for c in matrix.cells])
    for notice in runtimes.notices:
        progress.say(notice)
    preparation = Preparation(matrix, runtimes, progress, needs_all=task in ("compare", "why", "advise"))
    with closing(runtimes), host_turn(progress), ExitStack() as stack:
        began = time.monotonic()
        runtimes.remove_leftovers()
        if isinstance(subject, RunFolder):
            folder, plan = subject, subject.plan()
            stack.enter_context(_held(folder, task, progress))
            _check_resumable(task, folder, plan, runtimes)
            preparation.lock(folder.locks(plan))
            preparation.check_needs()
            before = folder.result()
            began -= before.seconds if before else sum(trial.elapsed for trial in folder.trials())
            folder.drop_result()
            if options.same_work and not plan.same_work:
                folder.begin(plan := plan.but(same_work=True), folder.host())
        else:
            preparation.lock(dict(options.locks), refresh=options.refresh)
            preparation.check_needs()
            plan = options.plan(task, preparation.matrix, runtimes.name)
            folder = RunFolder.create(plan, runtimes.host(), options.folder)
            stack.enter_context(_held(folder, task, progress))
        for cell, lock in preparation.locks.items():
            folder.write_lock(plan, cell, lock)
            for note in lock.notes[:_NOTES_SHOWN]:
                progress.say(f"{cell}: {note}")
            if (more := len(lock.notes) - _NOTES_SHOWN) > 0:
                progress.say(f"{cell}: {more} more notes are in the report.")
        session = Session(plan, folder, preparation, options, began)
        with session.held:
            yield session


@contextmanager
def _held(folder: RunFolder, task: Task, progress: Progress) -> Iterator[None]:
    try:
        with folder.held(progress), room.explained():
            leftovers.sweep(progress)  # the one that held the run may have been killed
            yield
    except HostFault as error:
        error.resume = f"{task} --resume {quoted(str(folder.path))}"
        raise


def _check_resumable(task: Task, folder: RunFolder, plan: Plan, runtimes: Runtimes) -> None:
    if plan.task != task:
        raise BadInput(f"{folder.path} was made by `{plan.task}`.", f"Use `envlag {plan.task} --resume`.")
    if folder.host().id != runtimes.host().id:
        raise BadInput(f"{folder.path} was measured on another host.", ANEW)
    unlocked = {cell.name for cell in plan.matrix.cells} - folder.locks(plan).keys()
    if lost := sorted(unlocked & {trial.cell for trial in folder.trials()}):
        raise BadInput(f"{folder.path} has lost the lock that {lost[0]} was measured with.", ANEW)
    check_unchanged(plan)
