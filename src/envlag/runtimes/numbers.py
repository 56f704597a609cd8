"""From the lines that `cost` or `rate` matched to the cost of the whole run.

A launch's cost is the mean of its costs, or of 1 over its rates, so a late slowdown and a rare long step
count. The first number is left out as warm-up only if it is slower than the mean of the rest. Lines that a
traceback or a warning quotes never match.

Results are in the unit that the pattern names, or else in seconds or MB. A line is not lost because its
number changes form, as from `900 ms` to `1.5 s`, or from `it/s` to `s/it`. A tqdm bar counts by its closing
figure, which is the mean of all its steps; without one, each drawing counts for the steps since the last. A
Keras bar counts by its last figure.

A match such as `1.2.3`, units that cannot be compared, and a rate of zero after the work has begun fail the
trial, since a guess would give a wrong ratio.
"""

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache, lru_cache
from itertools import pairwise
from typing import Literal

from envlag.runtimes.notation import UNUSUAL, DecimalMark, Quantity, Unit, quantities, units

_STEPS = "it|iter|iteration|step|epoch|batch|sample|episode|round|run|trial|update|frame|token|worker|rank"
_AFTER_A_COUNTER = re.compile(rf"(?i)(?:[\w/#]|(?<!per )\b(?:{_STEPS}) )$")
_COUNT = r"[\d.]+[kMGT]?"
_TQDM = re.compile(
    rf"(?<![\d.])(?P<done>{_COUNT})(?:/(?P<total>{_COUNT})|[A-Za-z ]*)"
    r" \[(?P<elapsed>\d+(?::\d\d)+)(?:<[^,]*)?, *"
)
_KERAS = re.compile(r"^\W*(?P<done>\d+)/(?P<total>\d+) (?:━+|\[[=>.]+\] -) \S+ (?P<elapsed>)")
_ONES = str.maketrans("0123456789", "1" * 10)
_DECIMAL_COMMA = re.compile(r"(?<![^\s=])(?:0,\d\d+(?![\d,])|\d+,(?:\d\d?|\d{4,}) ?(?:[mµun]?s|sec|%)(?!\w))")
_DECIMAL_POINT = re.compile(r"(?<![^\s=])0\.\d+(?![\d.])")


class Unreadable(Exception):
    def __init__(self, what: str, *lines: str) -> None:
        self.what, self.lines = what, lines
        """`lines` are the script's own, not yet masked."""


@dataclass(frozen=True)
class OwnCost:
    cost: float
    dimension: str
    matches: int
    comma: Literal["decimal", "guessed"] | None


@dataclass(frozen=True)
class _Number:
    line: str
    quantity: Quantity
    sign: int = 1


@dataclass
class _Bar:
    """One progress bar's drawings: the steps done by then, and the cost that it showed."""

    drawn: list[tuple[float, float]] = field(default_factory=list)
    is_summed_up: bool = False


class Pattern:
    """The user's `cost` or `rate`."""

    def __init__(self, text: str, is_rate: bool) -> None:
        self.text, self._is_rate, self._regex = text, is_rate, re.compile(text)
        self._group = 1 if self._regex.groups else 0
        self._words = _literal(text)
        # Before the number, `min` or `s` is a label.
        number = re.search(r"(?<!\\)\((?!\?[^P])" if self._group else r"\\[dS]|\[|\.[*+]", text)
        self._units = dict(units(_literal(text[number.start() if number else 0 :])))

    @property
    def nearly(self) -> str:
        """For lines that it may miss only because the number has grown a comma, or changed its unit."""
        words = [word for word in re.findall("[A-Za-z]{3,}", self._words) if word not in self._units]
        stems = "|".join(word[:3] for word in words if not any(word in unit for unit in self._units))
        return f"^(?=.*(?i:{stems})).*?(?:{UNUSUAL})" if stems else UNUSUAL

    def read(self, lines: Sequence[tuple[int, str]], log: str) -> OwnCost:
        """Each line comes with how many it stands for. Raises Unreadable."""
        found = self._numbers([line for _, line in lines])
        numbers = [number for each in found for number in each]
        if not numbers:
            raise Unreadable(f"Nothing in its output matches `{self.text}` with a number.")
        decimal, comma = _decimal_mark(numbers, log)
        dimension = self._dimension(numbers)
        steps: list[tuple[float, float] | _Bar] = []
        bars: dict[str | None, _Bar] = {}
        for (weight, line), on_line in zip(lines, found, strict=True):
            drawing = (" [" in line and _TQDM.search(line)) or _KERAS.search(line)
            if drawing and (bar := bars.get(drawing["total"])) and _count(drawing["done"]) < bar.drawn[-1][0]:
                del bars[drawing["total"]]  # the next epoch's has begun
            for number in on_line:
                cost = self._cost(number, decimal)
                if cost == math.inf and steps and not drawing:
                    raise Unreadable(
                        "A rate of zero does not say how long the work took. Print more digits, or the time.",
                        line,
                    )
                if cost == math.inf:
                    continue  # nothing has been done yet
                if not drawing or drawing.end() != number.quantity.start:
                    steps.append((cost, weight))
                    continue
                if drawing["total"] not in bars:
                    steps.append(bars.setdefault(drawing["total"], _Bar()))
                _draw(
                    bars[drawing["total"]],
                    drawing,
                    cost,
                    number.quantity.value(decimal),
                    number.quantity.unit,
                )
        costs = [each for step in steps for each in (_stretches(step) if isinstance(step, _Bar) else [step])]
        mean = _without_warm_up(costs) if costs else 0
        if not 0 < mean < math.inf:
            shown = 1 / mean if mean and self._is_rate else mean
            raise Unreadable(f"`{self.text}` read {shown:g}, and a ratio needs a number above zero.")
        return OwnCost(mean, dimension, round(sum(weight for _, weight in costs)), comma)

    def _numbers(self, lines: Sequence[str]) -> list[list[_Number]]:
        spans = [list(self._spans(line)) for line in lines]
        columns = _has_columns(
            (line, *span) for line, each in zip(lines, spans, strict=True) for span in each
        )
        found = []
        for line, each in zip(lines, spans, strict=True):
            # An unanchored pattern may match `1,200` twice.
            distinct = {n.quantity.start: n for n in (self._number(line, *span, columns) for span in each)}
            found.append([n for n in distinct.values() if math.isfinite(n.quantity.value("."))])
        # Most lines that were nearly matched are of a few forms that mean something else.
        may_fit = cache(lambda form: self._respelled(form) is not None)
        near = ((i, line) for i, line in enumerate(lines) if not spans[i] and may_fit(line.translate(_ONES)))
        missed = {i: number for i, line in near if (number := self._respelled(line))}
        if not missed:
            return found
        labels = {_label(number) for each in found for number in each}
        others = {_label(n): n.line for n in missed.values() if not self._is_meant(n.quantity.unit)}
        if not labels and len(others) > 1:
            raise Unreadable(
                f"Nothing in its output matches `{self.text}`, and several lines would with their number"
                " spelled otherwise. Put the words before the number in the pattern.",
                *list(others.values())[:2],
            )
        for i, number in missed.items():
            if not labels or self._is_meant(number.quantity.unit) or _label(number) in labels:
                found[i] = [number]
        return found

    def _is_meant(self, unit: Unit) -> bool:
        """Whatever the words before it, which a bar changes as it goes."""
        named = any(unit.thing == other.thing for other in self._units.values())
        return bool(unit.thing) and (named or (self._is_rate and unit.kind == "time"))

    def _spans(self, line: str) -> Iterator[tuple[int, int]]:
        """From the first digit of each match to its end."""
        for match in self._regex.finditer(line):
            start, end = match.span(self._group)
            text = line[start:end]
            if digit := re.search(r"(?<![^\W_])\.?\d", text) or re.search(r"\d", text):  # not the 95 of `p95`
                yield start + digit.end() - 1, end

    def _number(self, line: str, first: int, end: int, columns: bool) -> _Number:
        """The whole of the number, of which the pattern may have matched only a part."""
        whole = next(each for each in quantities(line) if each.end > first)
        before, after = line[whole.start : first], line[end : whole.digits_end]
        # A comma, a space or a colon may as well stand between two numbers.
        if len(whole.parts) == 1 and before[-1:] in (",", " ", "_"):
            counts = before[-1] != "," and line[first] != "0" and _AFTER_A_COUNTER.search(line[: whole.start])
            apart = counts or (columns and before[-1] == " ") or not self._joins(line, first - 1)
        else:
            apart = before.endswith(":") and _AFTER_A_COUNTER.search(line[: whole.start]) is not None
        if apart or (before.endswith(",") and not whole.is_number):
            whole = next(quantities(line, first))
        cuts = len(whole.parts) == 1 and after[:1] in (",", " ", "_")
        if cuts and (not whole.is_number or (columns and after[0] == " ") or not self._joins(line, end)):
            whole = next(quantities(line[:end], whole.start))
        if not whole.is_number:
            raise Unreadable(
                f"`{self.text}` matches something that is not one number. Make its group match just one.",
                line,
            )
        is_negative = line[: whole.start].endswith("-") and not line[: whole.start - 1][-1:].isalnum()
        return _Number(line, whole, -1 if is_negative and self._takes(line, whole.start - 1) else 1)

    def _takes(self, line: str, place: int) -> bool:
        return any(m.start(self._group) <= place < m.end(self._group) for m in self._regex.finditer(line))

    def _joins(self, line: str, separator: int) -> bool:
        """False where the pattern itself needs the separator, as one for a column of a table does."""
        joined = f"{line[:separator]}0{line[separator + 1 :]}"
        return any(self._takes(joined, place) for place in (separator - 1, separator + 1))

    def _respelled(self, line: str) -> _Number | None:
        """The number that the pattern would match if it were plain, or in the pattern's unit."""
        for quantity in quantities(line):
            unit, own = quantity.unit, line[quantity.digits_end : quantity.end]
            named = [text for text, other in self._units.items() if _converts(unit, other)]
            named += [f"{unit.thing}/s"] * (self._is_rate and unit.kind == "time" and bool(unit.thing))
            for text in (own, re.sub(r"^\s?[kKMG]", "", own), *named, *(f" {each}" for each in named)):
                for digits in ("1", "1.00"):
                    plain = f"{line[: quantity.start]}{digits}{text}{line[quantity.end :]}"
                    if quantity.is_number and self._takes(plain, quantity.start):
                        return _Number(line, quantity)
        return None

    def _is_inverse(self, unit: Unit) -> bool:
        """A bar's `it/s` is a speed and its `s/it` a cost, whichever flag reads them. Not so `errors/s`."""
        if self._is_rate:
            return not (unit.kind == "time" and unit.thing)
        flips = any(other.kind == "time" and other.thing == unit.thing for other in self._units.values())
        return unit.kind == "rate" and bool(unit.thing) and (flips or unit.thing in _STEPS.split("|"))

    def _cost(self, number: _Number, decimal: DecimalMark) -> float:
        """In the unit that the pattern names, if it names just one."""
        value, unit = number.sign * number.quantity.value(decimal), number.quantity.unit
        cost = value if not self._is_inverse(unit) else 1 / value if value else math.inf
        named, *more = set(self._units.values()) or [Unit()]
        if more or not _converts(unit, named):
            return cost
        return cost * named.factor if self._is_inverse(named) else cost / named.factor

    def _dimension(self, numbers: Iterable[_Number]) -> str:
        lines: dict[str, str] = {}
        for number in numbers:
            unit, inverse = number.quantity.unit, self._is_inverse(number.quantity.unit)
            if unit.kind in ("time", "rate") and (unit.kind == "rate") == inverse:
                name = f"time per {unit.thing}" if unit.thing else "time"
            else:
                name = unit.kind
            lines.setdefault(name, number.line)
        if len(lines) > 1:
            raise Unreadable(
                f"`{self.text}` matches numbers whose units cannot be compared."
                " Put the unit, or the words before the number, in the pattern.",
                *lines.values(),
            )
        return next(iter(lines))


def _literal(pattern: str) -> str:
    syntax = r"\\[A-Za-z]|\[(?:\\.|[^]\\])*\]|\{[\d,]*\}|\(\?(?:P<\w+>|[a-zA-Z]*[:)])"
    return re.sub(syntax, ";", re.sub(r"\\([ /])", r"\1", pattern))


def _converts(one: Unit, named: Unit) -> bool:
    if one.kind == named.kind:
        return bool(one.kind) and named.thing in ("", one.thing)
    return {one.kind, named.kind} == {"time", "rate"} and one.thing == named.thing != ""


def _label(number: _Number) -> str:
    """The words before it."""
    return _words(number.line[: number.quantity.start].translate(_ONES))


@lru_cache(maxsize=1024)
def _words(before: str) -> str:
    edges = [0, *(edge for each in quantities(before) for edge in (each.start, each.end)), len(before)]
    return "".join(
        re.findall("[A-Za-z]", "".join(map(before.__getitem__, map(slice, edges[::2], edges[1::2]))))
    )


def _has_columns(spans: Iterable[tuple[str, int, int]]) -> bool:
    """Whether `3 120` is two numbers: other lines have `4 95` there, or the first of the two counts up."""
    neighbours: dict[str, list[tuple[int, str]]] = defaultdict(list)
    for line, first, end in spans:
        if before := re.search(r"(?<![\d.,])(\d+) $", line[:first]):
            place, pair = line[: before.start()], (int(before[1]), line[first:end])
            neighbours[re.sub(r"\d+", "0", place)].append(pair)
        if re.match(r" (?!\d{3}(?!\d))\d", line[end:]) and line[first:end].isdigit():
            neighbours["after"].append((0, ""))
    for pairs in neighbours.values():
        if any(not 0 < left < 1000 or not re.match(r"\d{3}(?!\d)", right) for left, right in pairs):
            return True
        strides = {later[0] - earlier[0] for earlier, later in pairwise(pairs)}
        if len(pairs) > 2 and len(strides) == 1 and min(strides) > 0 and all(r[0] != "0" for _, r in pairs):
            return True
    return False


def _decimal_mark(
    numbers: Sequence[_Number], log: str
) -> tuple[DecimalMark, Literal["decimal", "guessed"] | None]:
    """`1,234` has thousands unless the launch's other numbers have decimal commas."""
    proven = {number.quantity.decimal: number.line for number in numbers if number.quantity.decimal}
    unsure = [number for number in numbers if number.quantity.is_ambiguous]
    if unsure and len(proven) > 1:
        raise Unreadable(
            "Its numbers have both decimal points and decimal commas, so the one in the first of these lines"
            " could be either. Print them in one way, or narrow the pattern.",
            unsure[0].line,
            *proven.values(),
        )
    if proven:
        return (",", "decimal") if "," in proven else (".", None)
    if not any("," in digits for number in unsure for digits, _ in number.quantity.parts):
        return ".", None
    return (
        (",", "decimal")
        if _DECIMAL_COMMA.search(log) and not _DECIMAL_POINT.search(log)
        else (".", "guessed")
    )


def _count(text: str) -> float:
    return next((quantity.value(".") for quantity in quantities(text)), 0)


def _draw(bar: _Bar, drawing: re.Match[str], cost: float, value: float, unit: Unit) -> None:
    """tqdm smooths its figure, and gives the mean only as it closes the bar. Keras always gives it."""
    done = _count(drawing["done"])
    may_be_closed = drawing["total"] in (None, drawing["done"]) or done in dict(bar.drawn[-1:])
    seconds = done * (1 / value if unit.kind == "rate" else value) / (1e6 if unit.thing == "MB" else 1)
    # The time is cut to whole seconds, and the figure is rounded.
    agrees = abs(seconds - _count(drawing["elapsed"]) - 0.5) <= 0.5 + 0.01 * seconds
    bar.is_summed_up = not drawing["elapsed"] or (may_be_closed and agrees)
    bar.drawn.append((done, cost))


def _stretches(bar: _Bar) -> list[tuple[float, float]]:
    """A drawing counts for the steps since the one before, since a bar is redrawn by the clock."""
    (first, opening), (last, closing) = bar.drawn[0], bar.drawn[-1]
    if bar.is_summed_up:
        return [(closing, max(1, last))]
    later = [(cost, done - before) for (before, _), (done, cost) in pairwise(bar.drawn) if done > before]
    return [(opening, max(1, first)), *later]


def _without_warm_up(costs: Sequence[tuple[float, float]]) -> float:
    """The mean. A first step is warm-up, and left out, only if it is slower than the rest."""
    means = (
        math.fsum(cost * weight for cost, weight in part) / sum(weight for _, weight in part)
        for part in (costs, costs[1:] if costs[0][1] == 1 else ())
        if part
    )
    return min(means)
