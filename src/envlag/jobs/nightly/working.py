"""Does a night's jobs on this host, and passes on the budget that a cell leaves."""

from collections.abc import Callable, Iterable, Iterator, Sequence

from envlag.jobs.nightly.cell import measure_cell
from envlag.model.nightly import CellJob, CellOutcome
from envlag.model.progress import Progress

Worker = Callable[[Sequence[CellJob], Progress], Iterable[CellOutcome]]
"""Does the jobs, and yields each outcome as it comes. A cell's later outcome replaces its earlier one."""

_WORTH_ANOTHER_GO = 0.2  # of what a cell has spent


def here(jobs: Sequence[CellJob], progress: Progress) -> Iterator[CellOutcome]:
    """Every cell gets its own share first. What they leave goes to open causes, then to open verdicts."""
    outcomes: list[CellOutcome] = []
    for number, job in enumerate(jobs, 1):
        progress.say(f"Cell {number} of {len(jobs)}: {job.cell.name}")
        outcomes.append(measure_cell(job, progress))
        yield outcomes[-1]
    for want in ("cause", "verdict"):
        waiting = [number for number, outcome in enumerate(outcomes) if outcome.wants == want]
        for done, number in enumerate(waiting):
            job, before = jobs[number], outcomes[number]
            left = sum(each.budget for each in jobs) - sum(outcome.spent for outcome in outcomes)
            if (more := left / (len(waiting) - done)) > _WORTH_ANOTHER_GO * before.spent:
                progress.say(f"Back to {job.cell.name}, with what is left of the budget.")
                after = measure_cell(job.model_copy(update={"budget": before.spent + more}), progress)
                if after.interrupted:
                    raise KeyboardInterrupt
                if after.record.problem or after.host_fault:
                    continue  # what the first go settled stands
                record = after.record.model_copy(
                    update={"seconds": before.record.seconds + after.record.seconds}
                )
                outcomes[number] = after.model_copy(update={"record": record})
                yield outcomes[number]
