"""What `history` returns. Years of nights make 100,000 points, so those are plain dicts."""

import json
import math
from collections.abc import Sequence
from contextlib import suppress
from datetime import date
from pathlib import Path
from typing import Self, TypedDict

from pydantic_core import PydanticSerializationError, to_json

from envlag.jobs.answer import Answer
from envlag.jobs.history import view
from envlag.jobs.history.trends import History, MarkKind, Point, Trend
from envlag.model.night import Status
from envlag.model.run import Metric
from envlag.render import markdown
from envlag.render.blocks import Block


class PointKeys(TypedDict):
    day: date
    status: Status
    ratio: float | None
    interval: tuple[float, float] | None
    accepted_cost: float | None
    cost: float | None
    unit: str
    host: str | None
    causes: tuple[str, ...]
    marks: dict[MarkKind, tuple[str, ...]]


class StepKeys(TypedDict):
    day: date
    host: str | None
    before: float
    after: float
    ratio: float
    host_changes: tuple[str, ...]


class TrendKeys(TypedDict):
    cell: str
    scenario: str
    metric: Metric
    nights: list[PointKeys]
    steps: list[StepKeys]


class HistoryAnswer(Answer):
    answer: str
    matrix: str
    nights: int
    hosts: list[dict[str, object]]
    """A host's own keys, and `runtime`."""
    notices: list[str]
    report: str
    _history: History
    _blocks: Sequence[Block]

    @classmethod
    def of(cls, history: History, blocks: Sequence[Block], notices: Sequence[str], report: Path) -> Self:
        answer = cls(
            answer=view.headline(history).whole,
            matrix=history.matrix,
            nights=history.nights,
            hosts=[host.model_dump() | {"runtime": key.runtime} for key, host in history.hosts.items()],
            notices=list(notices),
            report=str(report),
        )
        answer._history, answer._blocks = history, blocks
        return answer

    @property
    def trends(self) -> list[TrendKeys]:
        """Made on request, since only `--json` shows them."""
        return list(map(_of_trend, self._history.trends))

    def to_json(self) -> str:
        """On one line. pydantic is four times as fast as `json`, but leaves accents unescaped."""
        keys = {"format": self.format, **self.model_dump(), "trends": self.trends}
        with suppress(PydanticSerializationError):
            if (text := to_json(keys)).isascii():
                return text.decode()
        return json.dumps(keys, allow_nan=False, default=str)

    def view(self, program: str) -> Sequence[Block]:
        return self._blocks

    def step_summary(self) -> str:
        return markdown.render(self._blocks)


def _of_trend(trend: Trend) -> TrendKeys:
    steps = [
        StepKeys(
            day=step.at.visit.day,
            host=step.at.visit.host.id if step.at.visit.host else None,
            before=step.before,
            after=step.after,
            ratio=step.after / step.before,
            host_changes=step.host_changes,
        )
        for step in trend.steps
    ]
    nights = list(map(_of_point, trend.points))
    return {
        "cell": trend.cell,
        "scenario": trend.scenario,
        "metric": trend.metric,
        "nights": nights,
        "steps": steps,
    }


def _of_point(point: Point) -> PointKeys:
    visit, interval = point.visit, point.interval
    return {
        "day": visit.day,
        "status": point.status,
        "ratio": point.ratio,
        "interval": interval if interval and math.isfinite(sum(interval)) else None,
        "accepted_cost": point.accepted_cost,
        "cost": point.cost,
        "unit": point.unit,
        "host": visit.host.id if visit.host else None,
        "causes": point.causes,
        "marks": dict(point.marks),
    }
