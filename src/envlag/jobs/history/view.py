"""A history as blocks: the latest night and the hosts everywhere, and each trend's charts on the page."""

import os
from collections.abc import Callable, Iterator, Sequence
from datetime import date
from functools import cache
from importlib.resources import files
from pathlib import Path
from statistics import median
from typing import NamedTuple

from envlag.jobs.history import charts
from envlag.jobs.history.trends import History, Machine, Point, Step, Trend
from envlag.jobs.nightly.view import REPORT, status_entry
from envlag.model.night import SLOWER
from envlag.render import html
from envlag.render.blocks import (
    Block,
    Command,
    Entry,
    Headline,
    Illustration,
    Items,
    Link,
    Paragraph,
    Private,
    Section,
    Table,
    Title,
)
from envlag.render.sentences import count, format_cost, format_ratio, listed
from envlag.store.runs import results_folder

_TERMINAL_ROWS, _LEAST_NIGHTS, _MOST_NIGHTS = 120, 4, 14
_PAGE_ROWS, _LEAST_PAGE_ROWS = 1500, 10
"""In all the tables of nights together, which keeps the page quick to open."""
_LATEST_SHOWN, _EVENTS_SHOWN = 16, 6
_FIGURES = ("cost ratio", "accepted median", "tonight's median")
_SIGNS = {"regression": "R", "known": "r", "faster": "f", "broken": "x", "inconclusive": "?", "skipped": "-"}
_KEY = "R new regression, r known one, f faster, ? inconclusive, x broken, - skipped, . no alarm."
_HOW_TO_READ = (
    "A ratio is tonight's lock over the accepted one, both measured that night on one host, so it shows what"
    " packages did. The accepted lock's own time shows what the host did. It has a colour for each host,"
    " and a level for each stretch with the same host, lock and code."
)


class Event(NamedTuple):
    """Something that happened to a host, however many cells saw it."""

    day: date
    machine: Machine | None
    text: str
    is_step: bool = False


def headline(history: History) -> Headline:
    trends = history.current()
    slower = sorted((t for t in trends if t.last.status in SLOWER), key=lambda t: -(t.last.ratio or 1))
    if slower:
        first, *others = slower
        said = [_slower(first)]
        if others:
            said.append(f"{_are([trend.title for trend in others])} slower too.")
    elif any(trend.last.status not in ("broken", "skipped") for trend in trends):
        doubt = any(trend.last.status not in ("first", "unchanged", "same", "faster") for trend in trends)
        said = [f"Nothing {'was shown to be' if doubt else 'is'} slower than its accepted lock."]
    else:
        said = ["Nothing was measured on the last night."]
    if history.unread:
        said.append(f"That leaves out {count(history.unread, 'night')} that could not be read.")
    if broken := list(dict.fromkeys(trend.cell for trend in trends if trend.last.status == "broken")):
        said.append(f"{_are(broken)} broken.")
    if steps := list(_step_events(history)):
        step = max(steps, key=lambda each: each.day)
        said.append(
            f"The times of host {step.machine} {'last ' if len(steps) > 1 else ''}stepped on {step.day}."
        )
    return Headline(said[0], " ".join(said[1:]))


def host_events(history: History) -> list[Event]:
    """Latest first."""
    changes: dict[tuple[Machine | None, str], list[date]] = {}
    for trend in history.trends:
        for visit in (point.visit for point in trend.points if point.visit.marks):
            if visit.marks[0].kind == "host":
                changes.setdefault((visit.machine, "; ".join(visit.marks[0].texts)), []).append(visit.day)
    events = [Event(min(days), machine, text) for (machine, text), days in changes.items()]
    return sorted([*_step_events(history), *events], key=lambda event: event.day, reverse=True)


def blocks(history: History, notices: Sequence[str], report: Path, last: int | None = None) -> list[Block]:
    """`report` is where the page goes, and `last` how many nights the terminal was asked for."""
    current = {id(trend) for trend in history.current()}
    trends = sorted(
        history.trends, key=lambda t: (id(t) not in current, t.last.status not in (*SLOWER, "broken"))
    )
    plotter, span = charts.Plotter(history), _span(history)
    most = max(_PAGE_ROWS // max(len(trends), 1), _LEAST_PAGE_ROWS)

    @cache
    def link(folder: str) -> str:
        own = results_folder() / folder / REPORT
        return os.path.relpath(own, report.parent) if folder and os.path.isfile(own) else ""

    return [
        Private(names=[trend.cell for trend in trends]),
        Title("envlag history", history.matrix),
        headline(history),
        Section("", [Paragraph(f"{span}, on {count(len(history.hosts), 'host')}.", "quiet")], "reports"),
        *(Section("", [block], "terminal") for block in _on_terminal(history, last or _MOST_NIGHTS)),
        Section("Latest night", _latest(history, trends), "reports", id="latest"),
        Section("", list(_hosts(history, plotter)), id="hosts"),
        Section("", [Paragraph(notice, "notice") for notice in notices]),
        Section(
            "Night by night", [Paragraph(_HOW_TO_READ, "quiet"), Illustration("", [], plotter.keys())], "page"
        ),
        *(
            Section(trend.title, _on_page(history, trend, plotter, most, link), "page", id=f"trend-{number}")
            for number, trend in enumerate(trends)
        ),
        Section("", [Link(f"{history.matrix}: {span}. Page", report.name, report.parent)], "terminal"),
    ]


def page(drawn: Sequence[Block]) -> str:
    return html.render(drawn, files("envlag.jobs.history").joinpath("charts.css").read_text(encoding="utf-8"))


def _span(history: History) -> str:
    days = dict.fromkeys(map(str, history.days[history.first :][:1] + history.days[-1:]))
    nights = count(history.nights, "night") + (f" of {len(history.days):,}" if history.first else "")
    return ", ".join(filter(None, [nights, " to ".join(days)]))


def _are(names: Sequence[str]) -> str:
    return f"{listed(names)} {'is' if len(names) == 1 else 'are'}"


def _slower(trend: Trend) -> str:
    point = trend.last
    ratio = format_ratio(point.ratio) if point.ratio else ""
    how = f"uses {ratio} the memory of" if trend.metric == "memory" else f"is {ratio} slower than"
    why = f": {'; '.join(point.causes)}" if point.causes else ""
    return f"{trend.title} {how} its accepted lock since {point.since or point.visit.day}{why}."


def _standing(point: Point) -> str:
    """Why it is slower, broken or skipped."""
    if point.status in SLOWER:
        return (
            f"{'; '.join(point.causes) or 'No cause was confirmed'}, since {point.since or point.visit.day}"
        )
    return next((one.texts[0] for one in point.own_marks if one.kind == "problem"), "")


def _figures(point: Point) -> list[str]:
    costs = (format_cost(cost, point.unit) if cost else "" for cost in (point.accepted_cost, point.cost))
    return [format_ratio(point.ratio) if point.ratio else "", *costs]


def _nights(
    history: History,
    trend: Trend,
    points: Sequence[Point],
    named: int,
    link: Callable[[str], str] = lambda _: "",
) -> Table:
    """`named` is how many changes a night names."""
    rows: list[list[str | Entry]] = [
        [
            Entry(str(point.visit.day), link=link(point.visit.folder)),
            status_entry(point.status, trend.metric),
            *_figures(point),
            str(point.visit.machine or "") if len(history.hosts) > 1 else "",
            "\n".join(charts.spelled(mark, named) for mark in charts.marks_of(trend, point)),
        ]
        for point in points
    ]
    return Table(["night", "status", *_FIGURES, "host", "what changed"], rows, (2, 3, 4), kind="nightly")


def _on_terminal(history: History, wanted: int) -> Iterator[Block]:
    """Each trend's latest nights, or one line for each where there are many."""
    room = min(_TERMINAL_ROWS // max(len(history.trends), 1), wanted)
    if room >= min(_LEAST_NIGHTS, history.nights, wanted):
        for trend in history.trends:
            yield Section(trend.title, [_nights(history, trend, trend.points[-room:], 3)])
        if room < history.nights:
            yield Paragraph(f"These are the last {room} nights. The page has the earlier ones.", "quiet")
        return
    slots = range(max(history.first, len(history.days) - _MOST_NIGHTS), len(history.days))

    def row(trend: Trend) -> list[str | Entry]:
        signs = {point.visit.slot: _SIGNS.get(point.status, ".") for point in trend.points[-len(slots) :]}
        # A space that cannot break keeps the nights in one line, and in their columns.
        recent = "".join(signs.get(slot, "\N{NO-BREAK SPACE}") for slot in slots)
        tone = status_entry(trend.last.status, trend.metric).tone
        return [trend.cell, trend.subject, Entry(recent, tone), *_figures(trend.last)]

    yield Table(
        ["cell", "scenario", f"last {len(slots)}", *_FIGURES], list(map(row, history.trends)), (3, 4, 5)
    )
    yield Paragraph(f"{_KEY} `--only CELL` lists a cell's nights.", "quiet")
    yield Items(
        [
            f"{trend.title}: {status_entry(trend.last.status, trend.metric).text}. {standing}"
            for trend in history.current()
            if (standing := _standing(trend.last))
        ]
    )


def _latest(history: History, trends: Sequence[Trend]) -> list[Block]:
    def row(number: int, trend: Trend) -> list[str | Entry]:
        point = trend.last
        when = f"last run on {point.visit.day}" * (point.visit.day != history.days[-1])
        name = Entry(trend.title, detail=when, link=f"#trend-{number}")
        return [name, status_entry(point.status, trend.metric), *_figures(point), _standing(point)]

    columns = ["scenario and cell", "status", *_FIGURES, "cause or problem"]
    rows = [row(number, trend) for number, trend in enumerate(trends)]
    first, rest = (Table(columns, part, (2, 3, 4)) for part in (rows[:_LATEST_SHOWN], rows[_LATEST_SHOWN:]))
    return [first, Section(f"{len(rest.rows):,} more", [rest], folded=True)]


def _hosts(history: History, plotter: charts.Plotter) -> Iterator[Block]:
    """Steps come before changes of a host that made none."""
    events = host_events(history)
    chosen = sorted(events, key=lambda event: not event.is_step)[:_EVENTS_SHOWN]
    shown, rest = (
        [
            f"{event.day}, host {event.machine}: {event.text}."
            for event in events
            if (event in chosen) == wanted
        ]
        for wanted in (True, False)
    )
    quiet = Paragraph("No host changed, and no step was found in the accepted locks' times.", "quiet")
    more = Section(f"{len(rest):,} more", [Items(rest)], folded=True)
    yield Section("", [Items([*shown, *[f"The page has {len(rest):,} more."] * bool(rest)])], "terminal")
    yield Section(
        "Hosts",
        [Illustration("", [], plotter.host_keys()), Items(shown) if shown else quiet, more],
        "reports",
    )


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
        where = listed([trend.title for trend, _ in found])
        suspect = f"near {beside}" if beside else "with no recorded change of the host"
        day = sorted(one.at.visit.day for _, one in found)[len(found) // 2]
        yield Event(day, machine, f"step of {size} in {where}, {suspect}", is_step=True)


def _on_page(
    history: History, trend: Trend, plotter: charts.Plotter, most: int, link: Callable[[str], str]
) -> list[Block]:
    status, nights = status_entry(trend.last.status, trend.metric), _notable(trend, most)
    standing = _standing(trend.last)
    some = ": the latest, and those with a cause, a problem, a step or a change of host or code"
    return [
        Paragraph(standing, status.tone, status.text.capitalize() * bool(standing)),
        Command(trend.last.fix, "Fix"),
        *plotter.figures(trend),
        Section(
            count(len(nights), "night") + some * (len(nights) < len(trend.points)),
            [_nights(history, trend, nights, 200 if plotter.few else 12, link)],
            folded=len(history.trends) * history.nights > 30,
        ),
    ]


def _notable(trend: Trend, most: int) -> list[Point]:
    """Latest first. Where not all fit, older nights give way to those on which more than packages changed."""
    latest = trend.points[::-1]
    if len(latest) <= most:
        return latest
    stepped = {id(step.at) for step in trend.steps}
    rare = ("cause", "host", "code", "problem")
    # A point's rarest mark is its first.
    notable = [p for p in latest if id(p) in stepped or ((marks := p.marks) and marks[0].kind in rare)]
    kept = {id(point) for point in notable[: most * 2 // 3]}
    kept.update([id(point) for point in latest[: 2 * most] if id(point) not in kept][: most - len(kept)])
    return [point for point in latest if id(point) in kept]
