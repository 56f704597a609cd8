"""A history in a colleague's words, for the page and the terminal alike."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date
from statistics import median

from envlag.model.history import History, Machine, Mark, Point, Step, Trend
from envlag.model.night import SLOWER, Status
from envlag.render.sentences import count, format_cost, format_ratio, listed, metric_name

TONES: dict[Status, str] = {
    "first": "inconclusive",
    "unchanged": "same",
    "same": "same",
    "faster": "faster",
    "inconclusive": "inconclusive",
    "not_repeated": "inconclusive",
    "regression": "slower",
    "known": "slower",
    "broken": "failed",
    "skipped": "inconclusive",
}
_STATUSES = {"first": "first night", "regression": "new regression", "known": "known regression"}


@dataclass(frozen=True)
class Event:
    """Something that happened to a host, however many cells saw it."""

    day: date
    machine: Machine | None
    text: str
    is_step: bool = False


def status(point: Point) -> str:
    return _STATUSES.get(point.status) or point.status.replace("_", " ")


def title(trend: Trend) -> str:
    return f"{scenario(trend)} in {trend.cell}"


def scenario(trend: Trend) -> str:
    return trend.scenario + ("" if trend.metric == "time" else f", {metric_name(trend.metric)}")


def ratio(point: Point) -> str:
    return format_ratio(point.ratio) if point.ratio else ""


def cost(value: float | None, unit: str) -> str:
    return format_cost(value, unit) if value else ""


def span(history: History) -> str:
    days = dict.fromkeys(map(str, history.days[history.first :][:1] + history.days[-1:]))
    nights = count(history.nights, "night") + (f" of {len(history.days):,}" if history.first else "")
    return ", ".join(filter(None, [nights, " to ".join(days)]))


def current(history: History) -> list[Trend]:
    """Not those of cells that left the matrix. Shards may start on either side of midnight."""
    # By day, since each go at a single cell in the morning is a night of its own.
    days = sorted(set(history.days))[-2:]
    return [trend for trend in history.trends if trend.points[-1].visit.day in days]


def headline(history: History) -> list[str]:
    trends = current(history)
    slower = sorted((t for t in trends if t.points[-1].status in SLOWER), key=lambda t: -_last_ratio(t))
    if slower:
        first, *others = slower
        said = [_slower(first)]
        if others:
            said.append(f"{listed([title(trend) for trend in others])} {_is(others)} slower too.")
    elif any(trend.points[-1].status not in ("broken", "skipped") for trend in trends):
        doubt = any(
            trend.points[-1].status not in ("first", "unchanged", "same", "faster") for trend in trends
        )
        said = [f"Nothing {'was shown to be' if doubt else 'is'} slower than its accepted lock."]
    else:
        said = ["Nothing was measured on the last night."]
    if history.unread:
        said.append(f"That leaves out {count(history.unread, 'night')} that could not be read.")
    if broken := list(dict.fromkeys(t.cell for t in trends if t.points[-1].status == "broken")):
        said.append(f"{listed(broken)} {_is(broken)} broken.")
    if steps := list(_step_events(history)):
        day, machine = max(((step.day, step.machine) for step in steps), key=lambda step: step[0])
        said.append(f"The times of host {machine} {'last ' if len(steps) > 1 else ''}stepped on {day}.")
    return said


def _is(names: list[Trend] | list[str]) -> str:
    return "is" if len(names) == 1 else "are"


def _last_ratio(trend: Trend) -> float:
    return trend.points[-1].ratio or 1


def _slower(trend: Trend) -> str:
    point = trend.points[-1]
    how = (
        f"uses {ratio(point)} the memory of" if trend.metric == "memory" else f"is {ratio(point)} slower than"
    )
    why = f": {causes(point)}" if point.causes else ""
    return f"{title(trend)} {how} its accepted lock since {point.since or point.visit.day}{why}."


def causes(point: Point) -> str:
    return "; ".join(str(cause.difference) for cause in point.causes)


def standing(point: Point) -> str:
    """Why it is slower, broken or skipped."""
    if point.status in SLOWER:
        return f"{causes(point) or 'No cause was confirmed'}, since {point.since or point.visit.day}"
    return next((one.texts[0] for one in point.own_marks if one.kind == "problem"), "")


def step(found: Step) -> str:
    before, after = (format_cost(level, found.at.unit) for level in (found.before, found.after))
    return f"the accepted lock went from {before} to {after} ({format_ratio(found.after / found.before)})"


def marks(trend: Trend, point: Point) -> list[Mark]:
    return [*(Mark("step", (step(found),)) for found in trend.steps if found.at is point), *point.marks]


def mark(one: Mark, most: int) -> str:
    label = {"cause": "cause: ", "step": "step: ", "host": "host: "}.get(one.kind, "")
    more = len(one.texts) - most
    text = "; ".join([*one.texts[:most], *([f"and {more} more"] if more > 0 else [])])
    return text if text.startswith("no cause") else label + text


def host_events(history: History) -> list[Event]:
    """Latest first."""
    changes: dict[tuple[Machine | None, str], list[date]] = {}
    for trend in history.trends:
        for visit in (point.visit for point in trend.points if point.visit.marks):
            if visit.marks[0].kind == "host":
                changes.setdefault((visit.machine, "; ".join(visit.marks[0].texts)), []).append(visit.day)
    events = [Event(min(days), machine, text) for (machine, text), days in changes.items()]
    return sorted([*_step_events(history), *events], key=lambda event: event.day, reverse=True)


def _step_events(history: History) -> Iterator[Event]:
    together: dict[tuple[object, Machine | None, bool], list[tuple[Trend, Step]]] = {}
    for trend in history.trends:
        for one in trend.steps:
            # Cells come to a changed host on different nights.
            key = one.host_changes or one.at.visit.day, one.at.visit.machine, one.after > one.before
            together.setdefault(key, []).append((trend, one))
    for (_, machine, _), found in together.items():
        size = format_ratio(median(one.after / one.before for _, one in found))
        beside = "; ".join(dict.fromkeys(text for _, one in found for text in one.host_changes))
        where = listed([title(trend) for trend, _ in found])
        suspect = f"near {beside}" if beside else "with no recorded change of the host"
        day = sorted(one.at.visit.day for _, one in found)[len(found) // 2]
        yield Event(day, machine, f"step of {size} in {where}, {suspect}", is_step=True)
