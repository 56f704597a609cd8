"""How a job is to measure, and the plan that a run stores of it."""

import secrets
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from importlib.metadata import version
from pathlib import Path

from envlag.measure.code import code_digest
from envlag.model.advice import Wishes
from envlag.model.host import RuntimeName
from envlag.model.lock import Lock
from envlag.model.matrix import Matrix
from envlag.model.run import Metric, Plan, Task
from envlag.model.thread import Thread
from envlag.model.trial import Method

DEFAULT_BUDGET = 600.0


@dataclass(frozen=True)
class Options:
    runtime: RuntimeName | None = None
    budget: float | None = None
    metric: Metric = "time"
    margin: float = 0.1
    refresh: bool = False
    min_gap: float = 1.25
    newest: bool = False
    source: Path | None = None
    method: Method | None = None
    same_work: bool = False
    thread: Thread | None = None
    wishes: Wishes = field(default_factory=Wishes)
    locks: Mapping[str, Lock] = field(default_factory=dict)
    """By cell: exact locks for a new run, in place of resolving."""
    folder: Path | None = None
    """For a new run, in place of a new folder among the results."""
    script_flags: bool = True
    """The task takes `--deadline` and the like. Otherwise only a scenario's keys can say them."""

    def plan(self, task: Task, matrix: Matrix, runtime: RuntimeName) -> Plan:
        return Plan(
            task=task,
            envlag=version("envlag"),
            started=datetime.now().astimezone(),
            runtime=runtime,
            matrix=matrix,
            metric=self.metric,
            margin=self.margin,
            budget=self.budget or matrix.budget or DEFAULT_BUDGET,
            seed=secrets.randbits(32),
            sources={scenario.name: code_digest(scenario) for scenario in matrix.scenarios},
            min_gap=self.min_gap,
            newest=self.newest,
            source=self.source,
            method=self.method,
            same_work=self.same_work,
            thread=self.thread,
            wishes=self.wishes,
        )
