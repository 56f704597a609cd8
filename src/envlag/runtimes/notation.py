"""Numbers and their units, as people print them.

`1,200.5`, `1 200,5`, `1'200.5`, `1_200.5` and `1.200,5` are all 1200.5. `1,234` is 1234, unless the launch's
other numbers have decimal commas. It also reads `1.2k`, times from `900 ms` to `1:02:03.5`, sizes, and paces
such as `120 steps/min` or `4 s/it`.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Literal

DecimalMark = Literal[".", ","]

_SECONDS = {
    "ns|(?i:nsecs?|nanos(?:econds?)?)": 1e-9,
    "[uµμ]s|(?i:[uµμ]secs?|micros(?:econds?)?)": 1e-6,
    "(?i:ms|msecs?|millis(?:econds?)?)": 1e-3,
    "s|(?i:secs?|seconds?)": 1.0,
    "m|(?i:mins?|minutes?)": 60.0,
    "h|(?i:hrs?|hours?)": 3600.0,
    "d|(?i:days?)": 86400.0,
}
_POWERS = {"k": 1, "K": 1, "M": 2, "G": 3, "T": 4, "thousand": 1, "million": 2, "billion": 3}
_SPACES = " \u00a0\u2009\u202f"
_GROUPERS = f"{_SPACES}'\u2019_"
_GAP = f"[\t{_SPACES}]{{0,3}}"
_END = r"(?![^\W\d]|=)"
_TIME = f"(?:{'|'.join(_SECONDS)}){_END}"
_DIGITS = (
    rf"(?:(?:[1-9]\d{{0,2}}(?:[{_GROUPERS}]\d{{3}})+(?!\d)|\d+)(?:[.,]\d+)*(?:\.(?=[eE][-+]?\d))?|(?<![\w.])\.\d+)"
    r"(?:[eE][-+]?\d+)?"
)
_CLOCK = r"\d+(?::[0-5]\d){1,2}(?:[.,]\d+)?(?![\d:])"
_PER = "(?: ?/ ?| per )"
_UNITS = (
    rf"(?P<time>{_TIME})(?:{_PER}(?P<each>[A-Za-z]+))?"
    rf"|(?P<size>[kKMGT]i?B|B|bytes){_END}(?:{_PER}(?P<size_per>{_TIME}))?"
    rf"|(?:(?P<power>[kKMG]|thousand|[mb]illion)"
    rf"(?:{_END}{_GAP}|(?=it/|steps?/|tok|samples?/|ops?/|Hz|FLOP|flop)))?"
    rf"(?:(?P<things>(?:[A-Za-z_-]+ )??[A-Za-z_]*){_PER}(?P<per>{_TIME})|(?P<hertz>Hz|(?i:[fsiqr]ps)){_END})?"
)
_PART = re.compile(
    rf"(?:(?P<clock>{_CLOCK})|(?P<digits>{_DIGITS}))(?:{_GAP}(?:[\[(](?={_TIME}[\])]))?(?:{_UNITS}))"
)
_UNIT = re.compile(_UNITS)
_AND = re.compile(rf",?{_GAP}(?:and )?")
# As after `time 0.5 steps/s` in `time 0.5 steps/s 200`, where every word names the number that follows it.
_NAMES_THE_NEXT = re.compile(r": *\d| +[\d.,]+(?: +[^\d\s]\S* +[\d.,]+)* *(?:$|[|;)])")
_GROUPED = re.compile(r"[1-9]\d{0,2}(?:([.,])\d{2,3})*?([.,])\d{3}")
_AMBIGUOUS = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")

UNUSUAL = (
    rf"\d(?:[,:{_GROUPERS}]\d|[eE][-+]?\d"
    rf"|{_GAP}(?:{_TIME}|[kKMGT]|thousand|[mb]illion|[A-Za-z]*(?:/| per )))|\?\w*/s"
)
"""Finds, cheaply, the lines that may hold more than plain numbers."""


@dataclass(frozen=True)
class Unit:
    kind: Literal["", "time", "size", "rate"] = ""
    factor: float = 1.0
    """To seconds, to megabytes, or to things per second."""
    thing: str = ""
    """What a rate counts, or what a time is taken for."""


@dataclass(frozen=True)
class Quantity:
    """A number with its unit. A duration may have several parts, as `1min 30s` has."""

    start: int
    digits_end: int
    end: int
    parts: tuple[tuple[str, float], ...]
    """Digits as they were printed, and their factor."""
    unit: Unit

    @property
    def is_number(self) -> bool:
        return all(_plain(digits, ".") is not None for digits, _ in self.parts)

    def value(self, decimal: DecimalMark) -> float:
        """`decimal` settles `1,234` and `1.234`."""
        return sum(float(_plain(digits, decimal) or "nan") * factor for digits, factor in self.parts)

    @property
    def is_ambiguous(self) -> bool:
        return any(_AMBIGUOUS.fullmatch(digits) for digits, _ in self.parts)

    @property
    def decimal(self) -> DecimalMark | None:
        """The decimal mark that its spelling proves."""
        for digits, _ in self.parts:
            if not _AMBIGUOUS.fullmatch(digits) and (marks := re.findall("[.,]", digits)):
                is_decimal = marks.count(marks[-1]) == 1
                return "," if (marks[-1] == ",") == is_decimal else "."
        return None


def quantities(line: str, start: int = 0) -> Iterator[Quantity]:
    while found := _PART.search(line, start):
        quantity = _part(found)
        while quantity.unit.kind == "time" and not quantity.unit.thing:
            joint = _AND.match(line, quantity.end)
            following = _PART.match(line, joint.end()) if joint else None
            if not following or not _continues(quantity, rest := _part(following), line):
                break
            parts = quantity.parts + tuple((_as_fraction(digits), factor) for digits, factor in rest.parts)
            quantity = Quantity(quantity.start, rest.digits_end, rest.end, parts, rest.unit)
        yield quantity
        start = quantity.end


def units(text: str) -> Iterator[tuple[str, Unit]]:
    """Those that stand in `text` as words of their own."""
    end = 0
    for word in re.finditer(r"[^\W\d]+|/", text):
        found = _UNIT.match(text, word.start())
        if word.start() >= end and found and (unit := _unit(found)).kind:
            end = found.end()
            # Of `train steps/s`, the first word is only a label.
            yield found[0].rpartition(" ")[2] if " " in (found["things"] or "") else found[0], unit


def _continues(first: Quantity, rest: Quantity, line: str) -> bool:
    """`1min 30s` and `1 day, 2:03:04` are one duration. Keras's `5s 50ms/step` and `2 s, 5 ms` are two."""
    larger, smaller = first.parts[-1][1], rest.parts[0][1]
    if rest.unit.kind != "time" or smaller >= larger or not first.parts[-1][0].isdigit():
        return False
    if larger < 60 and (rest.unit.thing or line[first.end : rest.start].strip()):
        return False
    return rest.is_number and min(rest.value("."), rest.value(",")) < larger


def _as_fraction(digits: str) -> str:
    """The end of `1m2,500s` has no thousands, and a further zero says so."""
    return digits + "0" if _AMBIGUOUS.fullmatch(digits) else digits


def _part(found: re.Match[str]) -> Quantity:
    unit, start = _unit(found), found.start()
    end = start + len(found[0].rstrip())
    is_per, is_apart = unit.thing or unit.kind == "rate", len(found[0].split()) > 1
    if is_per and is_apart and not found["clock"] and _NAMES_THE_NEXT.match(found.string, end):
        unit, end = Unit(), found.end("digits")
    if not found["clock"]:
        return Quantity(start, found.end("digits"), end, ((found["digits"], unit.factor),), unit)
    fields = found["clock"].replace(",", ".").split(":")
    if unit.kind in ("rate", "size") or unit.factor < 1:  # `3:25 ms` is a label and a number
        return Quantity(start, start + len(fields[0]), start + len(fields[0]), ((fields[0], 1.0),), Unit())
    last = 60.0 if unit.factor == 3600 and len(fields) == 2 else 1.0  # `1:30 h`
    parts = tuple((field, last * 60**place) for place, field in enumerate(reversed(fields)))
    return Quantity(start, found.end("clock"), end, parts[::-1], Unit("time", 1.0, unit.thing))


def _unit(found: re.Match[str]) -> Unit:
    if found["time"]:
        return Unit("time", _seconds(found["time"]), _singular(found["each"] or ""))
    if size := found["size"]:
        megabytes = (1024 if "i" in size else 1000) ** _POWERS.get(size[0], 0) / 1e6
        per = found["size_per"]
        return Unit("rate", megabytes / _seconds(per), "MB") if per else Unit("size", megabytes)
    factor = 1000.0 ** _POWERS.get(found["power"], 0)
    if found["per"]:
        return Unit("rate", factor / _seconds(found["per"]), _singular(found["things"]))
    return Unit("rate" if found["hertz"] else "", factor)


@cache
def _seconds(word: str) -> float:
    return next(seconds for words, seconds in _SECONDS.items() if re.fullmatch(words, word))


@lru_cache
def _singular(things: str) -> str:
    word = re.sub("(?<=ch|sh|ss)es$|(?<!s)s$", "", things.rpartition(" ")[2].lower())
    return "it" if word in ("iter", "iteration") else word


def _plain(digits: str, decimal: DecimalMark) -> str | None:
    """As Python spells it. None for what is no number, such as a version or a list."""
    if decimal == "." and digits.replace(".", "", 1).isdigit():
        return digits
    if _AMBIGUOUS.fullmatch(digits):
        return digits.replace(decimal, "#").replace(",", "").replace(".", "").replace("#", ".")
    digits, e, exponent = re.sub(f"[{_GROUPERS}]", "", digits).lower().partition("e")
    marks = re.findall("[.,]", digits)
    whole, fraction = digits, ""
    if marks and marks.count(marks[-1]) == 1:
        whole, _, fraction = digits.rpartition(marks[-1])
    grouped = _GROUPED.fullmatch(whole)
    if re.search("[.,]", whole) and not (grouped and grouped[1] in (None, grouped[2])):
        return None
    return f"{re.sub('[.,]', '', whole)}.{fraction}{e}{exponent}"
