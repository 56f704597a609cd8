"""Runs jobs on a cluster's hosts, and brings back each one's record and folder as it finishes."""

import itertools
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Generic, TypeVar, cast

from envlag.measure.cluster.link import Connected, Gone, RayLink, linked
from envlag.measure.cluster.messages import Ask, Begin, Need, Offer, Raised, Returned, Said
from envlag.measure.cluster.parcels import Packer, Parcel, Site, still_there, unpack
from envlag.measure.cluster.placement import Node, Placement, Unplaced
from envlag.model.environment import Environment
from envlag.model.errors import BadInput
from envlag.model.frozen import Frozen
from envlag.model.host import RuntimeName
from envlag.model.progress import Progress
from envlag.model.scenario import Scenario
from envlag.runtimes.choice import Runtimes

Record = TypeVar("Record", bound=Frozen)


@dataclass(frozen=True)
class Job(Generic[Record]):
    name: str
    """Unique among the jobs."""
    call: Callable[[Site, Progress], Record]
    """A module's function, or a `partial` of one. It moves its paths with the site, and writes only there."""
    need: Need
    scenarios: tuple[Scenario, ...]
    folder: Path
    """Where what it wrote arrives: all of it from one host, or nothing."""
    earlier: tuple[Environment, ...] = ()
    """Others that it may launch in. Their files are sent where they still exist."""


@dataclass(frozen=True)
class Done(Generic[Record]):
    record: Record
    host: str
    """Its name."""


def common_runtime(
    asked: RuntimeName | None, environments: Sequence[Environment], progress: Progress
) -> RuntimeName:
    """One for all hosts, so that an engine which is down is not taken for a host without one."""
    if asked:
        return asked
    # An image need not be on this machine, and takes Docker whatever is chosen.
    runtimes = Runtimes(
        None, [each for each in environments if not each.existing or each.existing.kind == "python"]
    )
    if runtimes.name == "local" and not all(each.existing for each in environments):
        progress.say(
            "The hosts use the local runtime, as this machine would. `--runtime docker` changes that."
        )
    return runtimes.name


@contextmanager
def connected(address: str, progress: Progress) -> Iterator["Cluster"]:
    with linked(address, progress) as link:
        yield Cluster(link, progress)


class Cluster:
    def __init__(self, link: RayLink, progress: Progress) -> None:
        self._link, self._progress = link, progress
        self._names = dict(link.names)
        if not link.names:
            raise BadInput("No node of the cluster has a CPU to offer.", "Join one without `--num-cpus 0`.")
        with progress.step("Starting envlag on the cluster's nodes", quiet=True):
            answers = self._from_each()
        problems = sorted(
            {f"{self._names[n]}: {a.reason}" for n, a in answers.items() if isinstance(a, Gone)}
        )
        if not link.names:
            raise BadInput(
                "\n".join(["No node of the cluster can run this envlag.", *problems]),
                "Install the same envlag on each, in the Python that runs `ray start`.",
            )
        for problem in problems:
            progress.say(f"Left out {problem}")

    def run(self, jobs: Sequence[Job[Record]]) -> Iterator[tuple[Job[Record], Done[Record] | Unplaced]]:
        """Yields every job once, as it ends."""
        named, orders = {job.name: job for job in jobs}, _orders(jobs)
        own_mounts = frozenset().union(*(order.own_mounts for order in orders.values()))
        nodes = self._offers(Ask({job.name: job.need for job in jobs}, own_mounts))
        placement = Placement(list(named), nodes)
        for node in nodes:
            if node.id not in self._link.names:
                placement.lose(node.id)
        left = len(jobs)
        while left:
            for name, node in () if self._link.has_ended else placement.starts():
                self._progress.say(f"{node.name} begins {name}.")
                self._link.tell(node.id, orders[name])
            ended: dict[str, Done[Record] | Unplaced] = dict(placement.hopeless())
            if not ended:
                with self._progress.step(f"{len(jobs) - left} of {len(jobs)} jobs have ended", quiet=True):
                    ended = self._next(placement, named)
            left -= len(ended)
            yield from ((named[name], end) for name, end in ended.items())

    def _next(self, placement: Placement, jobs: dict[str, Job[Record]]) -> dict[str, Done[Record] | Unplaced]:
        node, event = self._link.hear()
        host = self._names[node]
        match event:
            case Said(text):
                self._progress.say(f"{host}: {text}")
            case Gone(reason):
                job = placement.lose(node)
                dropped = f" Its samples of {job} are dropped." if job else ""
                self._progress.say(f"{host} is lost. {reason}{dropped}")
            case Raised(reason):
                return {placement.finish(node): Unplaced("failed", f"On {host}: {reason}")}
            case Returned(record, files):
                name = placement.finish(node)
                _deliver(files, jobs[name].folder)
                return {name: Done(cast(Record, record), host)}
        return {}

    def _offers(self, ask: Ask) -> list[Node]:
        """Of every node that was there to ask. One that is lost meanwhile refused nothing."""
        for node in self._link.names:
            self._link.tell(node, ask)
        answers = self._from_each()
        nodes = []
        for node, name in self._names.items():
            if isinstance(answer := answers.get(node), Offer):
                nodes.append(Node(node, name, answer.host, answer.refusals))
            elif isinstance(answer, Gone):
                self._progress.say(f"{name} is lost. {answer.reason}")
                nodes.append(Node(node, name, node))
        return nodes

    def _from_each(self) -> dict[str, Connected | Offer | Gone]:
        answers: dict[str, Connected | Offer | Gone] = {}
        while self._link.names.keys() - answers.keys():
            node, event = self._link.hear()
            if isinstance(event, Connected | Offer | Gone):
                answers[node] = event
        return answers


def _orders(jobs: Sequence[Job[Record]]) -> dict[str, Begin]:
    packer, orders = Packer(), {}
    for job in jobs:
        environments = (*job.need.environments, *map(still_there, job.earlier))
        mounts = {source: packer.mount(source) for each in environments for source in each.mounts}
        parcels = [
            *map(packer.scenario, job.scenarios),
            *map(packer.packages, environments),
            *mounts.values(),
        ]
        files = {path: entry for parcel in parcels for path, entry in (parcel or {}).items()}
        own_mounts = frozenset(source for source, parcel in mounts.items() if parcel is None)
        orders[job.name] = Begin(job.call, files, job.folder, own_mounts)
    return orders


def _deliver(files: Parcel, folder: Path) -> None:
    """What an earlier attempt left is moved aside, since its samples may be another host's."""
    arriving = folder.with_name(f".{folder.name}.arriving")
    try:
        shutil.rmtree(arriving, ignore_errors=True)
        arriving.mkdir(parents=True)
        unpack(files, arriving)
        if folder.is_dir() and any(folder.iterdir()):
            names = (folder.with_name(f"{folder.name}.earlier-{number}") for number in itertools.count(1))
            folder.rename(next(name for name in names if not name.exists()))
        arriving.rename(folder)
    except OSError as error:
        raise BadInput(
            f"Cannot write {folder}: {error.strerror}.",
            "Make room or fix the permissions, then continue with `--resume`.",
        ) from error
