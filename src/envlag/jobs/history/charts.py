"""A trend as charts, with nights across. A few nights get a dot and a tip each; years of them, one path."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

from envlag.jobs.history.trends import NO_CAUSE, History, Machine, Mark, MarkKind, Point, Trend
from envlag.jobs.nightly.view import status_entry
from envlag.render import charts, svg
from envlag.render.blocks import Drawing, Illustration, Key
from envlag.render.sentences import count, format_cost, format_interval, format_ratio

_FEW = 45
_MARGIN = 1.1
_SHADES = 6
_LANES: dict[str, tuple[MarkKind, ...]] = {
    "causes": ("cause", "problem"),
    "packages": ("packages",),
    "accepted": ("accepted", "code"),
    "host": ("host", "step"),
}
_KEYS: dict[MarkKind, str] = {
    "cause": "new regression",
    "packages": "packages changed",
    "accepted": "lock accepted",
    "problem": "broken, skipped or new code",
    "host": "host changed",
    "step": "step",
}
_Dot = tuple[Point, float, str]
"""A night, its value and its CSS classes."""


def marks_of(trend: Trend, point: Point) -> list[Mark]:
    steps = []
    for at, before, after, _ in trend.steps:
        if at is point:
            levels = f"from {format_cost(before, at.unit)} to {format_cost(after, at.unit)}"
            steps.append(Mark("step", (f"the accepted lock went {levels} ({format_ratio(after / before)})",)))
    return [*steps, *point.marks]


def spelled(mark: Mark, most: int) -> str:
    label = f"{mark.kind}: " if mark.kind in ("cause", "step", "host") and mark != NO_CAUSE else ""
    more = len(mark.texts) - most
    return label + "; ".join([*mark.texts[:most], *([f"and {more} more"] if more > 0 else [])])


class Plotter:
    """Every trend of a history shares its axis of nights and its hosts' colours."""

    def __init__(self, history: History) -> None:
        self._history = history
        self.few = history.nights <= _FEW
        self.shades: Mapping[Machine | None, str] = {
            machine: f"steady-{number % _SHADES}" for number, machine in enumerate(history.hosts)
        }
        self._across = svg.Scale(history.first - 0.5, len(history.days) - 0.5, ())
        self._xs = [f"M{1000 * self._across.share(slot):.1f} " for slot in range(len(history.days))]

    def keys(self) -> list[Key]:
        return [
            Key("accepted lock", "disc steady-0"),
            Key("tonight's lock", "hollow" if self.few else "point"),
            Key("within 10%", "margin"),
            *(Key(text, f"of-{kind}") for kind, text in _KEYS.items()),
        ]

    def host_keys(self) -> list[Key]:
        keys = []
        for machine, host in self._history.hosts.items():
            facts = [
                host.cpu,
                count(host.cores, "core"),
                f"kernel {host.kernel}",
                *(g.name for g in host.gpus),
            ]
            facts += [f"driver {host.driver}"] if host.driver else []
            keys.append(Key(f"{machine}: {', '.join(facts)}", f"disc {self.shades[machine]}"))
        return keys

    def figures(self, trend: Trend) -> Iterator[Illustration]:
        yield self._ratios(trend)
        for unit in dict.fromkeys(point.unit for point in trend.points if point.accepted_cost or point.cost):
            yield self._costs(trend, unit)
        yield Illustration("plot lanes" + " few" * self.few, [*self._lanes(trend), self._axis()])

    def _axis(self) -> Drawing:
        days, first, nights = self._history.days, self._history.first, self._history.nights
        slots = range(first, len(days))
        if nights > 5:
            slots = range(first + nights // 10, len(days), -(-nights // 5))
        labels = [
            svg.element("text", str(days[slot]), x=self._across.x(slot), y=14, class_="odd" * (number % 2))
            for number, slot in enumerate(slots)
        ]
        return svg.element("svg", *labels, class_="axis", width="100%", height=20, aria_hidden="true")

    def _lanes(self, trend: Trend) -> Iterator[Drawing]:
        found: dict[MarkKind, list[Point]] = {"step": [step.at for step in trend.steps]}
        for point in trend.points:
            for mark in point.marks:
                found.setdefault(mark.kind, []).append(point)
        for name, kinds in _LANES.items():
            if ticks := [tick for kind in kinds for tick in self._ticks(trend, kind, found.get(kind, []))]:
                label = svg.element("text", name, class_="up", x=-6, y=7)
                yield svg.strip([label, *ticks], 14, f"nights with a mark for {name}")

    def _ticks(self, trend: Trend, kind: MarkKind, points: Sequence[Point]) -> list[Drawing]:
        if len(points) > _FEW:
            path = "".join(f"{self._xs[point.visit.slot]}15v70" for point in points)
            return [_stretched([svg.element("path", d=path, class_=f"tick many of-{kind}")])]
        top, bottom = {"step": (7, 14), "host": (0, 7)}.get(kind, (1, 13))
        ticks = []
        for point in points:
            said = (spelled(mark, 8) for mark in marks_of(trend, point) if mark.kind == kind)
            x, tip = self._across.x(point.visit.slot), f"{point.visit.day}: {'; '.join(said)}"
            ticks.append(
                svg.element("line", tip=tip, class_=f"tick of-{kind}", x1=x, x2=x, y1=top, y2=bottom)
            )
        return ticks

    def _ratios(self, trend: Trend) -> Illustration:
        dots: list[_Dot] = [
            (point, point.ratio, status_entry(point.status, trend.metric).tone)
            for point in trend.points
            if point.ratio
        ]
        # A lock that is the accepted one was not compared. It is drawn on the line, faintly.
        dots[:0] = [(p, 1.0, "untested") for p in trend.points if p.status in ("first", "unchanged")]
        values = [1 / _MARGIN**2, _MARGIN**2, *[value for _, value, _ in dots]]
        up = svg.log_scale([min(values) / 1.05, max(values) * 1.1])
        top, bottom = (1 - up.share(end) for end in (_MARGIN, 1 / _MARGIN))
        band = svg.element(
            "rect", class_="band", width="100%", y=svg.percent(top), height=svg.percent(bottom - top)
        )
        marks = [band, *_grid(up, lambda tick: f"{tick:g}x"), _level(up, 1, "one")]
        for point, _, tone in dots if self.few else ():
            if point.interval:
                x, (low, high) = self._across.x(point.visit.slot), (_y(up, end) for end in point.interval)
                marks.append(svg.element("line", class_=f"reach {tone}", x1=x, x2=x, y1=low, y2=high))
        marks += self._dots(dots, up, _ratio_tip)
        return Illustration(
            "plot", [svg.strip(marks, 110, f"{trend.title}: ratio to the accepted lock")], title="Ratio"
        )

    def _costs(self, trend: Trend, unit: str) -> Illustration:
        def shown(cost: float) -> float:
            return 1 / cost if unit == "1/rate" else cost

        points, shades = [point for point in trend.points if point.unit == unit], self.shades
        dots = [(p, shown(p.cost), "tonight") for p in points if p.cost and p.cost != p.accepted_cost]
        dots += [
            (p, shown(p.accepted_cost), shades.get(p.visit.machine, "")) for p in points if p.accepted_cost
        ]
        values = [value for _, value, _ in dots]
        ends = [min(values), max(values) * 1.08]
        log = ends[1] / ends[0] > 4
        up = svg.log_scale(ends) if log else svg.linear_scale(ends, charts.size_unit(ends, unit))
        marks = [*_grid(up, charts.tick_speller(up, unit)), *self._dots(dots, up, _cost_tip)]
        for first, last, cost in trend.stretches:
            if first.unit == unit and first is not last:
                x1, x2 = (self._across.x(end.visit.slot) for end in (first, last))
                marks.append(_level(up, shown(cost), f"level {shades.get(first.visit.machine)}", x1, x2))
        for step in (step for step in trend.steps if step.at.unit == unit):
            marks.append(svg.rule(self._across, step.at.visit.slot - 0.5, "stepped"))
        label = {"bytes": "memory", "1/rate": "rate", "cost": "cost"}.get(unit, f"time{unit[1:]}")
        return Illustration(
            "plot", [svg.strip(marks, 110, f"{trend.title}: {label} on each night")], title=label.capitalize()
        )

    def _dots(self, dots: Sequence[_Dot], up: svg.Scale, tip: Callable[[Point], str]) -> list[Drawing]:
        if self.few:
            return [
                svg.element(
                    "circle",
                    tip=tip(point),
                    class_=f"night {kind}",
                    cx=self._across.x(point.visit.slot),
                    cy=_y(up, value),
                    r=4,
                )
                for point, value, kind in dots
            ]
        # A stroke of no length has a round cap, which stays round when the path is stretched.
        paths: dict[str, list[str]] = defaultdict(list)
        warp = math.log if up.log else float
        top, each = warp(up.high), 100 / (warp(up.high) - warp(up.low))
        xs, ys = self._xs, [f"{height}h0" for height in range(101)]
        for point, value, kind in dots:
            paths[kind].append(xs[point.visit.slot] + ys[round((top - warp(value)) * each)])
        drawn = (svg.element("path", class_=f"nights {kind}", d="".join(d)) for kind, d in paths.items())
        return [_stretched(drawn)]


def _stretched(marks: Iterable[Drawing]) -> Drawing:
    return svg.element("svg", *marks, viewBox="0 0 1000 100", preserveAspectRatio="none")


def _y(up: svg.Scale, value: float) -> str:
    return svg.percent(1 - up.share(value))


def _level(up: svg.Scale, value: float, kind: str, x1: str = "0", x2: str = "100%") -> Drawing:
    y = _y(up, value)
    return svg.element("line", class_=kind, x1=x1, x2=x2, y1=y, y2=y)


def _grid(up: svg.Scale, spell: Callable[[float], str]) -> Iterator[Drawing]:
    for tick in up.ticks:
        yield _level(up, tick, "rule")
        yield svg.element("text", spell(tick), class_="up", x=-6, y=_y(up, tick))


def _ratio_tip(point: Point) -> str:
    figures = f", {format_ratio(point.ratio)} ({format_interval(point.interval)})" if point.ratio else ""
    return f"{point.visit.day}: {status_entry(point.status, 'time').text}{figures}"


def _cost_tip(point: Point) -> str:
    costs = {"accepted": point.accepted_cost, "tonight's": point.cost}
    said = ", ".join(f"{name} {format_cost(value, point.unit)}" for name, value in costs.items() if value)
    return f"{point.visit.day} on {point.visit.machine}: {said}"
