"""Nights as trends: what changed from each to the next, and the steps in each host's own times.

Years of nights make 100,000 points, so these are plain classes and nothing is validated twice.

Times are compared only where the host, runtime, accepted lock, scenario code and unit are all equal. So a new
lock or new code is never a step, and a change of the host on that very night is missed.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from functools import cache
from itertools import pairwise
from operator import attrgetter
from typing import Literal, NamedTuple

from envlag.differences.kinds import describe
from envlag.model.difference import Difference, KindName
from envlag.model.host import Host, RuntimeName
from envlag.model.night import CellNight, Changed, Night, ScenarioNight, Status
from envlag.model.quantities import format_size
from envlag.model.run import Metric
from envlag.render.sentences import metric_name
from envlag.stats.steps import NEAR, levels

MarkKind = Literal["cause", "step", "host", "accepted", "code", "packages", "problem"]


class Mark(NamedTuple):
    kind: MarkKind
    texts: tuple[str, ...]


class Machine(NamedTuple):
    """What must be equal before two times may be compared."""

    host: str
    runtime: RuntimeName | None

    def __str__(self) -> str:
        return f"{self.host[:6]} ({self.runtime})"


@dataclass(slots=True)
class Visit:
    """What a cell's scenarios share on one night."""

    day: date
    when: float
    """Its start by the clock, which for a replayed night is long after `day`."""
    folder: str
    machine: Machine | None
    host: Host | None
    accepted: str | None
    marks: tuple[Mark, ...]
    slot: int = 0
    """The night's place in `History.days`."""


@dataclass(slots=True)
class Point:
    visit: Visit
    status: Status
    code: str
    ratio: float | None
    interval: tuple[float, float] | None
    accepted_cost: float | None
    cost: float | None
    unit: str
    causes: tuple[str, ...]
    fix: tuple[str, ...]
    since: date | None
    own_marks: tuple[Mark, ...]

    @property
    def marks(self) -> tuple[Mark, ...]:
        return self.own_marks + self.visit.marks


class Stretch(NamedTuple):
    """Nights on which one machine ran one accepted lock and one code at one speed."""

    first: Point
    last: Point
    cost: float


class Step(NamedTuple):
    at: Point
    before: float
    after: float
    host_changes: tuple[str, ...]
    """Those of about that night. They are suspects, not causes."""


@dataclass
class Trend:
    cell: str
    scenario: str
    metric: Metric
    points: list[Point] = field(default_factory=list)
    stretches: list[Stretch] = field(default_factory=list)
    steps: list[Step] = field(default_factory=list)

    @property
    def last(self) -> Point:
        return self.points[-1]

    @property
    def subject(self) -> str:
        return self.scenario + ("" if self.metric == "time" else f", {metric_name(self.metric)}")

    @property
    def title(self) -> str:
        return f"{self.subject} in {self.cell}"


@dataclass(frozen=True)
class History:
    matrix: str
    days: list[date]
    """One for each night. Shards make one night together, and a day that was run again has several."""
    first: int
    """The slot from which nights are shown."""
    trends: list[Trend]
    hosts: dict[Machine, Host]
    """Each as it was last seen."""
    unread: int = 0
    """Nights whose records are damaged."""

    @property
    def nights(self) -> int:
        return len(self.days) - self.first

    def current(self) -> list[Trend]:
        """Not those of cells that left the matrix. Shards may start on either side of midnight."""
        # By day, since each go at a single cell in the morning is a night of its own.
        days = sorted(set(self.days))[-2:]
        return [trend for trend in self.trends if trend.last.visit.day in days]


_when = attrgetter("when")
_ACCEPTED = Mark("accepted", ("another lock was accepted",))
NO_CAUSE = Mark("cause", ("no cause was confirmed",))
_CODE = Mark("code", ("the scenario changed",))


@dataclass
class _Cell:
    """A cell's nights so far, and what the last of them left."""

    visits: list[Visit]
    name: str = ""
    accepted: str | None = None
    lock: str | None = None
    differences: Sequence[Changed] = ()


class _Places:
    """Keeps one object for all the nights on which a host stayed as it was."""

    def __init__(self) -> None:
        self._known: dict[object, tuple[Machine, Host]] = {}

    def of(self, record: CellNight) -> tuple[Machine | None, Host | None]:
        if not (host := record.host):
            return None, None
        key = host.id, record.runtime, host.driver, host.kernel, host.engine, *[g.name for g in host.gpus]
        return self._known.get(key) or self._known.setdefault(key, (Machine(host.id, record.runtime), host))


def trace(
    nights: Iterable[Night],
    wanted: Callable[[str, str], bool],
    last: int | None,
    earlier_names: Mapping[str, str],
) -> History:
    """`nights` come by day, and `wanted` takes a cell and a scenario. `last` does not limit the search."""
    cells: dict[str, _Cell] = {}
    trends: dict[tuple[str, str, Metric], Trend] = {}
    codes: dict[tuple[str, str, Metric], str] = {}
    matrix, place_of = "", _Places().of
    for night in nights:
        matrix, day, when = night.matrix, night.day, night.started.timestamp()
        for record in night.cells:
            own = record.key or earlier_names.get(record.cell, record.cell)
            # A cell that is not known by its name is chosen by the one that it has in the end.
            if not (chosen := [s for s in record.scenarios if own != record.cell or wanted(own, s.scenario)]):
                continue
            cell = cells.get(own) or cells.setdefault(own, _Cell([]))
            cell.name = record.cell
            machine, host = place_of(record)
            visit = Visit(day, when, night.folder, machine, host, record.accepted, _lock_marks(record, cell))
            cell.visits.append(visit)
            for each in chosen:
                key = own, each.scenario, night.metric
                trend = trends.get(key) or trends.setdefault(key, Trend(*key))
                trend.points.append(_point(visit, each, record.problem, codes.get(key, "")))
                if each.code:
                    codes[key] = each.code
    trends = {key: trend for key, trend in trends.items() if wanted(cells[key[0]].name, trend.scenario)}
    traced = {own for own, _, _ in trends}
    cells = {own: cell for own, cell in cells.items() if own in traced}
    days = _number([cell.visits for cell in cells.values()])
    first = max(len(days) - last, 0) if last else 0
    for cell in cells.values():
        _mark_hosts(cell.visits)
    place = {name: number for number, name in enumerate(cells)}
    shown = sorted((t for t in trends.values() if t.last.visit.slot >= first), key=lambda t: place[t.cell])
    names = _names(cells)
    for trend in shown:
        trend.cell = names[trend.cell]
        _find_steps(trend)
        _cut(trend, first)
    visits = (visit for cell in cells.values() for visit in cell.visits if visit.slot >= first)
    hosts = {v.machine: v.host for v in sorted(visits, key=_when) if v.machine and v.host}
    return History(matrix, days, first, shown, hosts)


def _names(cells: Mapping[str, _Cell]) -> dict[str, str]:
    """By key. A cell that has left the matrix may have passed its name on."""
    holders = {cell.name: cell for cell in sorted(cells.values(), key=lambda cell: cell.visits[-1].when)}
    return {
        key: cell.name if holders[cell.name] is cell else f"{cell.name} (until {cell.visits[-1].day})"
        for key, cell in cells.items()
    }


def _lock_marks(record: CellNight, cell: _Cell) -> tuple[Mark, ...]:
    marks = []
    if record.accepted and record.accepted != cell.accepted:
        marks += [_ACCEPTED] if cell.accepted else []
        cell.accepted = cell.lock = record.accepted
        cell.differences = ()
    differences = record.differences or tuple(map(from_early_text, record.changes))
    if record.lock and (record.lock != cell.lock or differences != cell.differences):
        if news := _news(cell.differences, differences):
            marks.append(Mark("packages", news))
        cell.lock, cell.differences = record.lock, differences
    return tuple(marks)


def _news(before: Sequence[Changed], now: Sequence[Changed]) -> tuple[str, ...]:
    """Both are against the accepted lock. Kinds are not compared, since early records only hint at them."""
    old, new = ({each[1:3]: each[3] for each in side} for side in (before, now))
    moved = [_described(each) for each in now if old.get(each[1:3], ...) != each[3]]
    return (*moved, *(f"{_described(each)} was undone" for each in before if each[1:3] not in new))


@cache
def _described(changed: Changed) -> str:
    kind, name, before, after = changed
    return describe(Difference(kind=kind, name=name, before=before, after=after))


@cache
def from_early_text(text: str) -> Changed:
    """Early records hold a difference only as the text that was shown then, so this wording never changes."""
    named: dict[str, KindName] = {"BLAS": "blas", "Python": "python", "CUDA": "cuda", "base": "base"}
    prefixes: dict[str, KindName] = {"limit": "limit", "parameter": "param"}
    left, _, after = text.rpartition(" -> ")
    name, _, before = left.partition(" ")
    kind: KindName = "env" if "unset" in (before, after) or name.isupper() else "package"
    if name in prefixes and " " in before:
        kind, (name, _, before) = prefixes[name], before.partition(" ")
    elif name in named:
        kind = name = named[name]
    absent = "absent" if kind == "package" else "unset"
    old, new = (None if side == absent else "" if side == '""' else side for side in (before, after))
    return kind, name, old, new


def _point(visit: Visit, each: ScenarioNight, problem: str, code_before: str) -> Point:
    marks: tuple[Mark, ...] = ()
    named = tuple(describe(cause.difference) for cause in each.causes) if each.causes else ()
    if each.status == "regression":
        marks = (Mark("cause", named) if named else NO_CAUSE,)
    elif each.status in ("broken", "skipped"):
        marks = (Mark("problem", ((each.reason or problem).partition("\n")[0],)),)
    if each.code and code_before and each.code != code_before:
        marks += (_CODE,)
    verdict = each.verdict
    return Point(
        visit,
        each.status,
        each.code,
        _usable(verdict.ratio) if verdict else None,
        verdict.interval if verdict else None,
        _usable(each.accepted_cost),
        _usable(each.cost),
        each.unit,
        named,
        each.fix,
        each.since,
        marks,
    )


def _usable(value: float | None) -> float | None:
    return value if value and 1e-30 < value < 1e30 else None


def _number(cells: Sequence[Sequence[Visit]]) -> list[date]:
    """Gives each visit its slot. A cell's second visit of a day belongs to that day's second night."""
    for visits in cells:
        for before, visit in pairwise(visits):
            visit.slot = before.slot + 1 if visit.day == before.day else 0
    nights = sorted({(visit.day, visit.slot) for visits in cells for visit in visits})
    slots = {night: slot for slot, night in enumerate(nights)}
    for visits in cells:
        for visit in visits:
            visit.slot = slots[visit.day, visit.slot]
    return [day for day, _ in nights]


def _mark_hosts(visits: Sequence[Visit]) -> None:
    """By the clock, as a replayed night ran on the host of today. A return to a known host is no change."""
    seen: dict[Machine, Host] = {}
    previous = None
    for visit in sorted(visits, key=_when):
        if not (visit.machine and visit.host):
            continue
        texts: tuple[str, ...] = ()
        if known := seen.get(visit.machine):
            texts = () if known is visit.host else tuple(_host_changes(known, visit.host))
        elif previous:
            texts = ("first night on this host", *_host_changes(previous, visit.host))
        if texts:
            visit.marks = (Mark("host", texts), *visit.marks)
        previous = seen[visit.machine] = visit.host


def _host_changes(before: Host, after: Host) -> Iterator[str]:
    old, new = _facts(before), _facts(after)
    for name in old:
        if old[name] != new[name]:
            yield f"{name} {old[name] or 'none'} -> {new[name] or 'none'}"


def _facts(host: Host) -> dict[str, object]:
    return {
        "driver": host.driver,
        "kernel": host.kernel,
        "CPU": host.cpu,
        "cores": host.cores,
        "memory": format_size(round(host.memory / 1024**3) * 1024**3),
        "GPUs": ", ".join(gpu.name for gpu in host.gpus),
        "engine": host.engine,
    }


def _find_steps(trend: Trend) -> None:
    """Within each series in which nothing but the host's own state can have changed."""
    series: dict[object, list[Point]] = {}
    for point in trend.points:
        visit = point.visit
        if point.accepted_cost and visit.machine:
            series.setdefault((visit.machine, visit.accepted, point.code, point.unit), []).append(point)
    for points in series.values():
        points.sort(key=lambda point: point.visit.when)
        changed = {
            night: marks[0].texts
            for night, point in enumerate(points)
            if night and (marks := point.visit.marks) and marks[0].kind == "host"
        }
        found = levels([point.accepted_cost or 0 for point in points], list(changed))
        trend.stretches += [Stretch(points[start], points[end - 1], cost) for start, end, cost in found]
        for before, after in pairwise(found):
            near = (texts for night, texts in changed.items() if abs(night - after.start) <= NEAR)
            changes = tuple(text for texts in near for text in texts)
            trend.steps.append(Step(points[after.start], before.cost, after.cost, changes))
    trend.steps.sort(key=lambda step: step.at.visit.slot)


def _cut(trend: Trend, first: int) -> None:
    if first:
        trend.points = [point for point in trend.points if point.visit.slot >= first]
        trend.stretches = [stretch for stretch in trend.stretches if stretch.last.visit.slot >= first]
        trend.steps = [step for step in trend.steps if step.at.visit.slot >= first]
