"""Pieces of inline SVG.

Across, positions are percentages; down, they are pixels. With no viewBox to scale it, a chart fits any
width while its dots stay round and its text stays readable. Names sit beside it in HTML, where they wrap.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from html import escape

from envlag.render.blocks import Drawing

_MOST_TICKS = 6
"""As many as a phone has room to label."""


def element(
    tag: str, *children: Drawing | str, tip: str = "", aria_label: str = "", **attributes: object
) -> Drawing:
    """`class_` is `class`, and `aria_hidden` is `aria-hidden`. The user's text goes in no other attribute."""
    geometry = "".join(
        f' {key.rstrip("_").replace("_", "-")}="{escape(str(value))}"' for key, value in attributes.items()
    )
    return Drawing(tag, geometry, (Drawing("title", "", (tip,)), *children) if tip else children, aria_label)


def percent(share: float) -> str:
    return f"{100 * share:.2f}%"


@dataclass(frozen=True)
class Scale:
    low: float
    high: float
    ticks: Sequence[float]
    log: bool = False

    def share(self, value: float) -> float:
        """From 0 to 1. What lies outside the scale is drawn at its edge."""
        value = min(max(value, self.low), self.high)
        if self.log:
            return math.log(value / self.low) / math.log(self.high / self.low)
        return (value - self.low) / (self.high - self.low)

    def x(self, value: float) -> str:
        return percent(self.share(value))


def linear_scale(values: Iterable[float], unit: float = 1) -> Scale:
    """From zero, with ticks at round numbers of `unit`."""
    ends = [0.0, *values]
    low, high = min(ends), max(ends) * 1.04
    high = high if high > low else low + unit
    rough = (high - low) / unit / (_MOST_TICKS - 1)
    power = 10.0 ** math.floor(math.log10(rough))
    step = unit * power * next(factor for factor in (1, 2, 5, 10, 20) if factor * power >= rough)
    return Scale(low, high, [i * step for i in range(math.ceil(low / step), math.floor(high / step) + 1)])


def log_scale(values: Iterable[float]) -> Scale:
    """Around positive values. Where 1 is in range it is a tick."""
    ends = list(values)
    padding = max(max(ends) / min(ends), 1.1) ** 0.05
    low, high = min(ends) / padding, max(ends) * padding
    powers = range(math.floor(math.log10(low)), math.ceil(math.log10(high)) + 1)
    choices = [[i / steps for i in range(1, 2 * steps + 1)] for steps in (50, 20, 10, 5)] if high < 2 else []
    for factors in ((1, 1.5, 2, 3, 5, 7), (1, 2, 5), (1, 3)):
        choices.append([factor * 10.0**power for power in powers for factor in factors])
    stride = math.ceil(len(powers) / _MOST_TICKS)
    choices += [[10.0**power for power in powers if power % every == 0] for every in (1, stride)]
    inside = ([tick for tick in ticks if low <= tick <= high] for ticks in choices)
    return Scale(low, high, next(ticks for ticks in inside if len(ticks) <= _MOST_TICKS), log=True)


def strip(marks: Iterable[Drawing], height: int, label: str) -> Drawing:
    """One row of a chart. `label` is read out in its place."""
    return element("svg", *marks, width="100%", height=height, role="img", aria_label=label)


def axis(scale: Scale, spell: Callable[[float], str]) -> Drawing:
    labels = [element("text", spell(tick), x=scale.x(tick), y=14) for tick in scale.ticks]
    return element("svg", *labels, class_="axis", width="100%", height=20, aria_hidden="true")


def rule(scale: Scale, value: float, kind: str, top: object = 0, bottom: object = "100%") -> Drawing:
    return element("line", class_=kind, x1=scale.x(value), x2=scale.x(value), y1=top, y2=bottom)


def rules(scale: Scale) -> list[Drawing]:
    return [rule(scale, tick, "rule") for tick in scale.ticks]


def bar(
    scale: Scale, start: float, end: float, kind: str, top: int = 0, height: object = "100%", tip: str = ""
) -> Drawing:
    width = percent(max(scale.share(end) - scale.share(start), 0))
    return element("rect", tip=tip, class_=kind, x=scale.x(start), width=width, y=top, height=height)


def dot(scale: Scale, value: float, y: float, kind: str, tip: str = "", radius: float = 3) -> Drawing:
    return element("circle", tip=tip, class_=kind, cx=scale.x(value), cy=f"{y:.1f}", r=radius)


def arrow(scale: Scale, value: float, y: float, kind: str) -> Drawing:
    """Points off the edge that `value` lies beyond."""
    tip = 7 if value > scale.high else -7
    head = element("path", class_=kind, d=f"M0 -5L{tip} 0L0 5z")
    return element("svg", head, x=scale.x(value), y=y)


def area(points: Sequence[tuple[float, float]], across: Scale, up: Scale, kind: str) -> Drawing:
    """A line and the area under it. A path cannot take percentages, so it is stretched instead."""
    xs = [f"{1000 * across.share(x):.0f}" for x, _ in points]
    line = " ".join(f"{x},{100 - 100 * up.share(y):.0f}" for x, (_, y) in zip(xs, points, strict=True))
    return element(
        "svg",
        element("polygon", points=f"{xs[0]},100 {line} {xs[-1]},100"),
        element("polyline", points=line),
        class_=f"area {kind}",
        viewBox="0 0 1000 100",
        preserveAspectRatio="none",
    )
