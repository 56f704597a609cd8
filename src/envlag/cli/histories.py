"""A history, as the terminal and `--json` show it."""

import gc
import math
from pathlib import Path

from rich.table import Table
from rich.text import Text

from envlag.cli import step_summary
from envlag.cli.tables import table
from envlag.cli.terminal import Terminal
from envlag.jobs.history import stages as workflow
from envlag.model.errors import BadInput
from envlag.model.history import History, Point, Trend
from envlag.model.shell import nearby
from envlag.render import markdown
from envlag.render.history import words
from envlag.render.sharing import shared
from envlag.store.nights import state_root

_ROWS = 120
_LEAST_NIGHTS, _MOST_NIGHTS = 4, 14
_EVENTS = 6
_WIDE = 120
_STYLES = {"slower": "bold red", "failed": "red", "faster": "bold green", "inconclusive": "yellow"}
_SIGNS = {"regression": "R", "known": "r", "faster": "f", "broken": "x", "inconclusive": "?", "skipped": "-"}
_KEY = "R new regression, r known one, f faster, ? inconclusive, x broken, - skipped, . no alarm."


def history(
    screen: Terminal, matrix: str, state: str, only: list[str], scenarios: list[str], last: str, out: str
) -> None:
    if last and not (last.isdecimal() and len(last) < 10 and int(last)):
        raise BadInput(f"`--last` cannot be {last!r}.", "Give a number of nights, such as 30.")
    page = Path(out).expanduser().absolute() if out else None
    if page and page.is_dir():
        page /= "history.html"
    gc.disable()  # it would walk every point again and again, and the command ends soon
    told = workflow.history(state_root(state), matrix, only, scenarios, int(last) if last else None, page)
    _show(screen, told, int(last or _MOST_NIGHTS))
    step_summary.append(_markdown(told.history), screen)
    if screen.as_json:
        screen.emit_large(_document(told))
    gc.freeze()  # Python would collect once more as it exits


def _show(screen: Terminal, told: workflow.Told, wanted: int) -> None:
    traced = told.history
    screen.line(" ".join(words.headline(traced)), "bold")
    screen.line()
    room = min(_ROWS // max(len(traced.trends), 1), wanted)
    if room >= min(_LEAST_NIGHTS, traced.nights, wanted):
        for trend in traced.trends:
            _show_nights(screen, trend, room, len(traced.hosts) > 1)
        if room < traced.nights:
            screen.line(f"These are the last {room} nights. The page has the earlier ones.")
    else:
        screen.out.print(_overview(traced))
        screen.line(f"{_KEY} `--only CELL` lists a cell's nights.", "dim")
        screen.line("\n".join(["", *(f"  {line}" for line in _troubles(traced)), ""]))
    for line in _events(traced):
        screen.line(line)
    for notice in told.notices:
        screen.line(notice, "yellow")
    screen.line(f"{traced.matrix}: {words.span(traced)}. Page: {nearby(told.report)}")


def _text(text: str) -> Text:
    return Text(text, overflow="fold")


def _style(point: Point) -> str:
    return _STYLES.get(words.TONES[point.status], "")


def _figures(point: Point) -> list[Text]:
    costs = (words.cost(cost, point.unit) for cost in (point.accepted_cost, point.cost))
    return [Text(words.ratio(point), _style(point)), *map(_text, costs)]


def _show_nights(screen: Terminal, trend: Trend, most: int, hosts: bool) -> None:
    """On a narrow terminal, what changed goes under the table."""
    wide, under = screen.out.width >= _WIDE, []
    rows = table("night", "status", "ratio", "accepted", "tonight's", *["host"] * hosts, *["changed"] * wide)
    for point in trend.points[-most:]:
        changed = [words.mark(mark, 3) for mark in words.marks(trend, point)]
        under += [] if wide else [f"  {point.visit.day}, {text}" for text in changed]
        more = [str(point.visit.machine or "")] * hosts + ["\n".join(changed)] * wide
        status = Text(words.status(point), _style(point))
        rows.add_row(str(point.visit.day), status, *_figures(point), *map(_text, more))
    for column in rows.columns[: 5 if wide else 1]:
        column.no_wrap = True
    screen.line(words.title(trend), "bold")
    screen.out.print(rows)
    screen.line("\n".join([*under, ""]))


def _overview(traced: History) -> Table:
    slots = range(max(traced.first, len(traced.days) - _MOST_NIGHTS), len(traced.days))
    rows = table("cell", "scenario", f"last {len(slots)}", "ratio", "accepted", "tonight's")
    for trend in traced.trends:
        shown = {point.visit.slot: point for point in trend.points[-len(slots) :]}
        signs = (
            (_SIGNS.get(point.status, "."), _style(point)) if (point := shown.get(slot)) else " "
            for slot in slots
        )
        names = map(_text, (trend.cell, words.scenario(trend)))
        rows.add_row(*names, Text.assemble(*signs), *_figures(trend.points[-1]))
    for column in rows.columns[2:]:
        column.no_wrap = True
    return rows


def _troubles(traced: History) -> list[str]:
    return [
        f"{words.title(trend)}: {words.status(point)}. {words.standing(point)}"
        for trend in words.current(traced)
        if words.standing(point := trend.points[-1])
    ]


def _events(traced: History) -> list[str]:
    """Steps come before changes of a host that made none."""
    events = words.host_events(traced)
    chosen = sorted(events, key=lambda event: not event.is_step)[:_EVENTS]
    lines = [f"{event.day}, host {event.machine}: {event.text}." for event in events if event in chosen]
    more = len(events) - len(chosen)
    return lines + ([f"The page has {more} more."] if more else [])


def _markdown(traced: History) -> str:
    blocks = [
        f"# envlag history: {markdown.escape(shared(traced.matrix))}",
        markdown.escape(shared(" ".join([*words.headline(traced), f"{words.span(traced)}."]))),
        markdown.bullets(map(shared, _troubles(traced) + _events(traced))),
    ]
    return "\n\n".join(blocks) + "\n"


def _document(told: workflow.Told) -> dict[str, object]:
    traced = told.history
    return {
        "answer": " ".join(words.headline(traced)),
        "matrix": traced.matrix,
        "nights": traced.nights,
        "hosts": [host.model_dump() | {"runtime": key.runtime} for key, host in traced.hosts.items()],
        "trends": [_of_trend(trend) for trend in traced.trends],
        "notices": told.notices,
        "report": str(told.report),
    }


def _of_trend(trend: Trend) -> dict[str, object]:
    steps = [
        {
            "day": step.at.visit.day,
            "host": step.at.visit.host and step.at.visit.host.id,
            "before": step.before,
            "after": step.after,
            "ratio": step.after / step.before,
            "host_changes": step.host_changes,
        }
        for step in trend.steps
    ]
    names = {"cell": trend.cell, "scenario": trend.scenario, "metric": trend.metric}
    return {**names, "nights": [_of_point(point) for point in trend.points], "steps": steps}


def _of_point(point: Point) -> dict[str, object]:
    visit, interval = point.visit, point.interval
    return {
        "day": visit.day,
        "status": point.status,
        "ratio": point.ratio,
        "interval": interval if interval and math.isfinite(sum(interval)) else None,
        "accepted_cost": point.accepted_cost,
        "cost": point.cost,
        "unit": point.unit,
        "host": visit.host and visit.host.id,
        "causes": [str(cause.difference) for cause in point.causes],
        "marks": dict(point.marks),
    }
