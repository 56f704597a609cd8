"""The HTML page of a history."""

import os
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from urllib.parse import quote

from envlag.model.history import History, Point, Trend
from envlag.model.night import SLOWER
from envlag.render.history import words
from envlag.render.history.plots import Plotter
from envlag.render.page import templates
from envlag.render.sharing import printable, shared

_ROWS = 1500
"""In all the tables of nights together, which keeps the page quick to open."""
_LEAST_ROWS = 10


def render(history: History, notices: Sequence[str], results: Path, beside: Path) -> str:
    """`results` holds the nights' own reports, and the page goes in `beside`."""

    @cache
    def link(folder: str) -> str:
        report = results / folder / "report.html"
        return (
            quote(os.fsencode(os.path.relpath(report, beside))) if folder and os.path.isfile(report) else ""
        )

    most = max(_ROWS // max(len(history.trends), 1), _LEAST_ROWS)
    current = {id(trend) for trend in words.current(history)}
    text = (
        templates()
        .get_template("history.html")
        .render(
            history=history,
            trends=sorted(history.trends, key=lambda trend: (id(trend) not in current, _calm(trend))),
            notices=notices,
            plotter=Plotter(history),
            words=words,
            link=link,
            shared=shared,
            listed_nights=lambda trend: _listed(trend, most),
        )
    )
    return printable(text)


def _calm(trend: Trend) -> bool:
    return trend.points[-1].status not in (*SLOWER, "broken")


def _listed(trend: Trend, most: int) -> list[Point]:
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
