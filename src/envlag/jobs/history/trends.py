"""Nights -> a history: what changed from each to the next, and the steps in each host's own times."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from itertools import pairwise
from operator import attrgetter

from envlag.model.history import History, Machine, Mark, Point, Step, Stretch, Trend, Visit
from envlag.model.host import Host
from envlag.model.night import CellNight, Night, ScenarioNight
from envlag.model.quantities import format_size
from envlag.model.run import Metric
from envlag.stats.steps import NEAR, levels

_when = attrgetter("when")
_ACCEPTED = Mark("accepted", ("another lock was accepted",))
_CODE = Mark("code", ("the scenario changed",))


@dataclass
class _Cell:
    """A cell's nights so far, and what the last of them left."""

    visits: list[Visit]
    accepted: str | None = None
    lock: str | None = None
    changes: tuple[str, ...] = ()


class _Places:
    """Keeps one object for all the nights on which a host stayed as it was."""

    def __init__(self) -> None:
        self._known: dict[object, tuple[Machine, Host]] = {}

    def of(self, record: CellNight) -> tuple[Machine | None, Host | None]:
        if not (host := record.host):
            return None, None
        key = host.id, record.runtime, host.driver, host.kernel, host.engine, *[g.name for g in host.gpus]
        return self._known.get(key) or self._known.setdefault(key, (Machine(host.id, record.runtime), host))


def trace(nights: Iterable[Night], wanted: Callable[[str, str], bool], last: int | None = None) -> History:
    """`nights` come by day, and `wanted` takes a cell and a scenario. `last` does not limit the search."""
    cells: dict[str, _Cell] = {}
    trends: dict[tuple[str, str, Metric], Trend] = {}
    codes: dict[tuple[str, str, Metric], str] = {}
    matrix, place_of = "", _Places().of
    for night in nights:
        matrix, day, when = night.matrix, night.day, night.started.timestamp()
        for record in night.cells:
            if not (chosen := [each for each in record.scenarios if wanted(record.cell, each.scenario)]):
                continue
            cell = cells.get(record.cell) or cells.setdefault(record.cell, _Cell([]))
            machine, host = place_of(record)
            visit = Visit(day, when, night.folder, machine, host, record.accepted, _lock_marks(record, cell))
            cell.visits.append(visit)
            for each in chosen:
                key = record.cell, each.scenario, night.metric
                trend = trends.get(key) or trends.setdefault(key, Trend(*key))
                trend.points.append(_point(visit, each, record.problem, codes.get(key, "")))
                if each.code:
                    codes[key] = each.code
    days = _number([cell.visits for cell in cells.values()])
    first = max(len(days) - last, 0) if last else 0
    for cell in cells.values():
        _mark_hosts(cell.visits)
    place = {name: number for number, name in enumerate(cells)}
    shown = [trend for trend in trends.values() if trend.points[-1].visit.slot >= first]
    for trend in shown:
        _find_steps(trend)
        _cut(trend, first)
    visits = (visit for cell in cells.values() for visit in cell.visits if visit.slot >= first)
    hosts = {v.machine: v.host for v in sorted(visits, key=_when) if v.machine and v.host}
    return History(matrix, days, first, sorted(shown, key=lambda trend: place[trend.cell]), hosts)


def _lock_marks(record: CellNight, cell: _Cell) -> tuple[Mark, ...]:
    marks = []
    if record.accepted and record.accepted != cell.accepted:
        marks += [_ACCEPTED] if cell.accepted else []
        cell.accepted = cell.lock = record.accepted
        cell.changes = ()
    if record.lock and (record.lock != cell.lock or record.changes != cell.changes):
        if news := _news(cell.changes, record.changes):
            marks.append(Mark("packages", news))
        cell.lock, cell.changes = record.lock, record.changes
    return tuple(marks)


def _news(before: Sequence[str], now: Sequence[str]) -> tuple[str, ...]:
    """Both are against the accepted lock, and read `NAME OLD -> NEW`."""
    old = set(before)
    news = [change for change in now if change not in old]
    if len(now) - len(news) < len(old):
        # Most that are gone have only moved on, and then they are among the news.
        still = {change.rpartition(" -> ")[0] for change in news}
        if any(change.rpartition(" -> ")[0] not in still for change in old.difference(now)):
            still = {change.rpartition(" -> ")[0] for change in now}
            news += [f"{change} was undone" for change in before if change.rpartition(" -> ")[0] not in still]
    return tuple(news)


def _point(visit: Visit, each: ScenarioNight, problem: str, code_before: str) -> Point:
    marks: tuple[Mark, ...] = ()
    if each.status == "regression":
        named = tuple(str(cause.difference) for cause in each.causes)
        marks = (Mark("cause", named or ("no cause was confirmed",)),)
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
        each.causes,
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
