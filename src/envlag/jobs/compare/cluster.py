"""`run` on a cluster: lock here, measure each comparison on one host, and gather the verdicts."""

import platform
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

from envlag.jobs.compare import stages as run
from envlag.jobs.reports import Finished, write_cluster
from envlag.locking.locks import save
from envlag.measure.cluster.dispatch import Job, common_runtime, connected
from envlag.measure.cluster.messages import Need
from envlag.measure.cluster.parcels import Site
from envlag.measure.cluster.placement import Unplaced
from envlag.measure.code import check_unchanged
from envlag.measure.options import Options
from envlag.measure.preparation import Preparation
from envlag.measure.session import deadline_of
from envlag.model.lock import Lock
from envlag.model.matrix import Matrix
from envlag.model.progress import Progress
from envlag.model.run import Plan, Problem, Result, Run
from envlag.model.spread import Measured, Part
from envlag.runtimes import hardware
from envlag.runtimes.choice import ON_THE_HOST, Runtimes
from envlag.store.runs import RunFolder
from envlag.store.spread import PART, SpreadFolder


@dataclass(frozen=True)
class Gathered:
    whole: Finished
    """The parts' verdicts and problems, with no trials."""
    parts: Sequence[Measured]


def run_on(address: str, subject: Matrix | RunFolder, options: Options, progress: Progress) -> Gathered:
    assert isinstance(subject, Matrix | SpreadFolder)
    start = time.monotonic()
    with connected(address, progress) as cluster:
        folder, plan, locked = _opened(subject, options, progress)
        before = folder.result()
        start -= before.seconds if before else 0
        folder.drop_result()
        done = {(each.part.scenario, each.part.cell) for each in folder.measured() if each.run.trials}
        jobs = dict(_jobs(plan, locked, folder, options))
        waiting = {job.name: key for key, job in jobs.items() if key not in done}
        problems, complete = {"skipped": locked.skipped, "failed": locked.failed}, False
        try:
            for job, end in cluster.run([jobs[key] for key in waiting.values()]):
                scenario, cell = waiting[job.name]
                if isinstance(end, Unplaced):
                    problem = Problem(name=job.name, reason=end.reason, cell=cell, scenario=scenario)
                    problems[end.kind].append(problem)
                elif result := RunFolder(job.folder).result():
                    for comparison in result.comparisons:
                        progress.decided(comparison)
            complete = True
        except KeyboardInterrupt:
            progress.say("Interrupted. Every finished comparison is kept.")
    own = Result(
        complete=complete,
        seconds=time.monotonic() - start,
        skipped=tuple(problems["skipped"]),
        failed=tuple(problems["failed"]),
    )
    folder.write_result(own)
    return gathered(folder)


def gathered(folder: SpreadFolder) -> Gathered:
    """The folder's own result holds only what no part knows. A run that was killed outright has none."""
    plan, parts = folder.plan(), list(folder.measured())
    own = folder.result() or Result(complete=False)
    results = [own, *(each.run.result for each in parts)]
    lists = ("comparisons", "also_compared", "skipped", "failed", "unequal", "notices", "findings")
    merged: dict[str, object] = {
        key: tuple({repr(item): item for result in results for item in getattr(result, key)}.values())
        for key in lists
    }
    merged["out_of_budget"] = any(result.out_of_budget for result in results)
    for key in ("differences", "also_changed"):
        merged[key] = {cell: found for result in results for cell, found in getattr(result, key).items()}
    whole = Run(plan=plan, host=hardware.describe(None), locks={}, trials=(), result=own.but(**merged))
    return Gathered(Finished(whole, folder.path, write_cluster(whole, parts, folder.path)), parts)


def _opened(
    subject: Matrix | SpreadFolder, options: Options, progress: Progress
) -> tuple[SpreadFolder, Plan, Preparation]:
    """Every host gets the same lock. What already exists is read on the host that measures it."""
    stored = subject.plan() if isinstance(subject, SpreadFolder) else None
    matrix = subject if isinstance(subject, Matrix) else subject.plan().matrix
    cells = tuple(cell for cell in matrix.cells if not cell.environment.existing)
    environments = [cell.environment for cell in matrix.cells]
    runtime = common_runtime(stored.runtime if stored else options.runtime, environments, progress)
    # Locking needs no engine, so a driver without one can still ask the hosts for theirs.
    runtimes = Runtimes(runtime if runtime == ON_THE_HOST else None, [cell.environment for cell in cells])
    locked = Preparation(matrix.but(cells=cells), runtimes, progress)
    locked.needs_all = bool(matrix.cells[0].environment.existing)  # then no lock follows another
    if cells:
        kept = subject.locks(stored) if isinstance(subject, SpreadFolder) and stored else None
        locked.lock(kept, refresh=options.refresh, admit=False)
    if cells == matrix.cells:
        locked.check_needs()
    if isinstance(subject, SpreadFolder) and stored:
        check_unchanged(stored)
        folder, plan = subject, stored
    else:
        fitted = {cell.name: cell for cell in locked.matrix.cells}
        matrix = matrix.but(cells=tuple(fitted.get(c.name, c) for c in matrix.cells))
        plan = options.plan("run", matrix, runtime)
        folder = SpreadFolder.new(plan)
    for cell, lock in locked.locks.items():
        folder.write_lock(plan, cell, lock)
    return folder, plan, locked


def _jobs(
    plan: Plan, locked: Preparation, folder: SpreadFolder, options: Options
) -> Iterator[tuple[tuple[str, str], Job[Part]]]:
    matrix, budget = plan.matrix, options.budget or plan.budget
    comparisons = len(matrix.scenarios) * max(1, len(matrix.cells) - 1)
    share = replace(
        options,
        runtime=plan.runtime,
        metric=plan.metric,
        margin=plan.margin,
        method=plan.method,
        same_work=plan.same_work or options.same_work,
        budget=budget / comparisons,
        refresh=False,
    )
    unable = {(problem.scenario, problem.cell) for problem in (*locked.skipped, *locked.failed)}
    for position, scenario in enumerate(matrix.scenarios):
        able = [c for c in matrix.cells if not {(None, c.name), (scenario.name, c.name)} & unable]
        patient = scenario.but(deadline=deadline_of(scenario, budget))
        for candidate in able[1:] or able:
            cells = (able[0], candidate) if able[1:] else (candidate,)
            part = matrix.but(cells=cells, scenarios=(patient,), comparisons=comparisons)
            locks = {cell.name: locked.locks[cell.name] for cell in cells if cell.name in locked.locks}
            job = Job(
                f"{scenario.name} in {candidate.name}",
                partial(measure_part, part, locks, share),
                Need(
                    tuple(cell.environment for cell in cells),
                    tuple(locks.get(cell.name) for cell in cells),
                    plan.runtime,
                ),
                (scenario,),
                folder.part(position * len(matrix.cells) + matrix.cells.index(candidate)),
            )
            yield (scenario.name, candidate.name), job


def measure_part(
    matrix: Matrix, locks: Mapping[str, Lock], options: Options, site: Site, progress: Progress
) -> Part:
    """On the host. The locks lie beside the matrix, where a run looks first."""
    cells = tuple(c.but(environment=site.environment(c.environment)) for c in matrix.cells)
    path = site.given / (matrix.path.relative_to("/") if matrix.path else "matrix.yaml")
    for cell in cells:
        if cell.name in locks:
            save(cell.environment, locks[cell.name], path.with_suffix(".locks"))
    moved = {"cells": cells, "scenarios": tuple(map(site.scenario, matrix.scenarios)), "path": path}
    finished = run.run("run", matrix.but(**moved), options, progress)
    for entry in finished.folder.iterdir():
        entry.rename(site.folder / entry.name)
    part = Part(scenario=matrix.scenarios[0].name, cell=cells[-1].name, host=platform.node())
    (site.folder / PART).write_text(part.model_dump_json(indent=1) + "\n", encoding="utf-8")
    return part
