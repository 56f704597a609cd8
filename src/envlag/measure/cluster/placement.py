"""Which job goes to which node, and what a lost node means. Pure: no Ray, clock or disk."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from envlag.model.frozen import digest

_MOST_LOSSES = 3
"""A job that has taken this many nodes with it may be what ends them."""


@dataclass(frozen=True)
class Node:
    id: str
    name: str
    host: str
    """The host's id. Nodes that share it take turns."""
    refusals: Mapping[str, str] = field(default_factory=dict)
    """Job -> why this node cannot take it."""


@dataclass(frozen=True)
class Unplaced:
    """Why a job has no result: no node could ever take it, or those that could have failed."""

    kind: Literal["skipped", "failed"]
    reason: str


class Placement:
    def __init__(self, jobs: Sequence[str], nodes: Sequence[Node]) -> None:
        self.running: dict[str, str] = {}
        """Node's id -> job."""
        self._waiting = list(jobs)
        self._nodes = {node.id: node for node in nodes}
        self._lost: dict[str, Node] = {}
        self._losses: dict[str, list[str]] = {job: [] for job in jobs}

    def starts(self) -> list[tuple[str, Node]]:
        """The jobs to start now, at most one on each idle host."""
        takers = {job: {node.host for node in self._takers(job)} for job in self._waiting}
        # A job has a home, so that a cell's times tend to come from the same host night after night.
        homes = {job: max(hosts, key=lambda h: digest(job, h), default="") for job, hosts in takers.items()}
        started: list[tuple[str, Node]] = []
        while True:
            busy = {self._nodes[node].host for node in self.running}
            # What few hosts can do goes first, so that a GPU host is not kept by work that any could do.
            options = [
                (len(takers[job]), homes[job] != node.host, position, node.id)
                for position, job in enumerate(self._waiting)
                for node in self._takers(job)
                if node.host not in busy
            ]
            if not options:
                return started
            *_, position, chosen = min(options)
            self.running[chosen] = self._waiting.pop(position)
            started.append((self.running[chosen], self._nodes[chosen]))

    def finish(self, node: str) -> str:
        return self.running.pop(node)

    def lose(self, node: str) -> str | None:
        """Returns the job that it had, which waits again."""
        self._lost[node] = self._nodes.pop(node)
        if job := self.running.pop(node, None):
            self._losses[job].append(self._lost[node].name)
            self._waiting.insert(0, job)
        return job

    def hopeless(self) -> dict[str, Unplaced]:
        """Gives up the jobs that would wait for ever."""
        found = {job: self._unplaced(job) for job in self._waiting if not self._takers(job)}
        self._waiting = [job for job in self._waiting if job not in found]
        return found

    def _takers(self, job: str) -> list[Node]:
        if len(self._losses[job]) >= _MOST_LOSSES:
            return []
        return [node for node in self._nodes.values() if job not in node.refusals]

    def _unplaced(self, job: str) -> Unplaced:
        if len(losses := self._losses[job]) >= _MOST_LOSSES:
            return Unplaced(
                "failed", f"Each host that began it was lost, so it is not begun again: {', '.join(losses)}."
            )
        if able := sorted({node.name for node in self._lost.values() if job not in node.refusals}):
            which = "that could run it" if self._nodes else "of the cluster"
            return Unplaced("failed", f"Every host {which} was lost: {', '.join(able)}.")
        names: dict[str, set[str]] = {}
        for node in (self._nodes | self._lost).values():
            names.setdefault(node.refusals[job], set()).add(node.name)
        reasons = sorted(f"On {', '.join(sorted(each))}: {reason}" for reason, each in names.items())
        return Unplaced("skipped", " ".join(["No host of the cluster can run it.", *reasons]))
