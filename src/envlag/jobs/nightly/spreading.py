"""`nightly` on a cluster: each cell's whole night is one job, on one host."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial

from envlag.jobs.nightly.cell import measure_cell
from envlag.jobs.nightly.working import Worker, here
from envlag.measure.cluster.dispatch import Cluster, Job, common_runtime, connected
from envlag.measure.cluster.messages import Need
from envlag.measure.cluster.parcels import Site
from envlag.measure.cluster.placement import Unplaced
from envlag.model.nightly import CellJob, CellOutcome, Snapshot, unrun
from envlag.model.progress import Progress


@contextmanager
def worker(address: str, progress: Progress) -> Iterator[Worker]:
    """Without an address, this host does the work."""
    if not address:
        yield here
        return
    with connected(address, progress) as cluster:
        yield partial(_on_cluster, cluster)


def _on_cluster(cluster: Cluster, jobs: Sequence[CellJob], progress: Progress) -> Iterator[CellOutcome]:
    runtime = common_runtime(jobs[0].runtime, [job.cell.environment for job in jobs], progress)
    cells = {job.cell.name: job.model_copy(update={"runtime": runtime}) for job in jobs}
    for job, end in cluster.run([*map(_job, cells.values())]):
        if isinstance(end, Unplaced):
            yield unrun(cells[job.name], "skipped" if end.kind == "skipped" else "broken", end.reason)
        else:
            record = end.record.record
            noted = record.model_copy(update={"notes": (*record.notes, f"Measured on {end.host}.")})
            yield end.record.model_copy(update={"record": noted})


def _job(job: CellJob) -> Job[CellOutcome]:
    earlier = [*filter(None, [job.accepted]), *(known.slow for known in job.known)]
    return Job(
        job.cell.name,
        partial(measure_there, job),
        Need((job.cell.environment,), (job.accepted.lock if job.accepted else None,), job.runtime),
        job.scenarios,
        job.folder,
        tuple(snapshot.environment for snapshot in earlier),
    )


def measure_there(job: CellJob, site: Site, progress: Progress) -> CellOutcome:
    def moved(snapshot: Snapshot) -> Snapshot:
        return snapshot.model_copy(update={"environment": site.environment(snapshot.environment)})

    changes = {
        "cell": job.cell.model_copy(update={"environment": site.environment(job.cell.environment)}),
        "scenarios": tuple(map(site.scenario, job.scenarios)),
        "accepted": job.accepted and moved(job.accepted),
        "known": tuple(known.model_copy(update={"slow": moved(known.slow)}) for known in job.known),
        "folder": site.folder,
    }
    return measure_cell(job.model_copy(update=changes), progress, on_cluster=True)
