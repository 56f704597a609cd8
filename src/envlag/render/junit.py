"""A night or a run as JUnit XML: slower is a failure, broken an error, and undecided is skipped."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Literal
from xml.etree import ElementTree

from envlag.model.night import CellNight, Night, ScenarioNight, Status
from envlag.render import sentences
from envlag.render.blocks import Private
from envlag.render.redaction import redacted

CaseEnding = Literal["failure", "error", "skipped"]
_OF_STATUS: dict[Status, CaseEnding] = {
    "regression": "failure",
    "known": "failure",
    "broken": "error",
    "skipped": "skipped",
    "inconclusive": "skipped",
}


@dataclass(frozen=True)
class Case:
    group: str
    name: str
    kind: str
    ending: CaseEnding | None
    lines: Sequence[str]
    """The first is the message."""
    seconds: float = 0.0


INTERRUPTED = Case("envlag", "ran to its end", "interrupted", "error", ["It was interrupted."])


def junit(night: Night) -> str:
    """A case for each scenario in each cell, under names that stay the same from night to night."""
    cases = [
        Case(
            cell.cell,
            each.scenario,
            each.status,
            _OF_STATUS.get(each.standing),
            list(_night_lines(cell, each)),
            cell.seconds / len(cell.scenarios),
        )
        for cell in night.cells
        for each in cell.scenarios
    ]
    cases += [] if night.complete else [INTERRUPTED]
    # A shard beyond the last cell has none, and many CI systems take a file with no case for a broken one.
    cases = cases or [Case("envlag", "nightly", "empty", "skipped", ["It had no cell to measure."])]
    return render(f"envlag nightly: {night.matrix}", night.started, night.seconds, cases)


def _night_lines(cell: CellNight, each: ScenarioNight) -> Iterator[str]:
    said = each.status.replace("_", " ")
    if verdict := each.verdict:
        ratio, interval = sentences.format_ratio(verdict.ratio), sentences.format_interval(verdict.interval)
        said += f", {ratio} the accepted lock's cost ({interval})"
    if each.causes:
        said += f", because of {'; '.join(str(cause.difference) for cause in each.causes)}"
    if each.since:
        said += f", first seen on {each.since}"
    reason = each.reason or cell.problem
    yield f"{each.scenario} in {cell.cell}: {said}. {reason}".rstrip()
    if each.fix:
        yield from ("Fix:", *each.fix)
    yield from (*each.notes, *cell.notes)
    if cell.changes:
        yield from ("Changes from the accepted lock:", *cell.changes)


def render(
    title: str, started: datetime, seconds: float, cases: Sequence[Case], private: Private | None = None
) -> str:
    title, cases = redacted((title, cases), private)
    endings = [case.ending for case in cases]
    totals = {
        "name": title,
        "tests": str(len(cases)),
        "failures": str(endings.count("failure")),
        "errors": str(endings.count("error")),
        "time": f"{seconds:.3f}",
    }
    root = ElementTree.Element("testsuites", totals)
    own = {"skipped": str(endings.count("skipped")), "timestamp": f"{started:%Y-%m-%dT%H:%M:%S}"}
    ElementTree.SubElement(root, "testsuite", totals | own).extend(_elements(cases))
    ElementTree.indent(root)
    text = ElementTree.tostring(root, encoding="unicode")
    return '<?xml version="1.0" encoding="utf-8"?>\n' + text + "\n"


def _elements(cases: Iterable[Case]) -> Iterator[ElementTree.Element]:
    for case in cases:
        element = ElementTree.Element(
            "testcase", classname=case.group, name=case.name, time=f"{case.seconds:.3f}"
        )
        text = "\n".join(case.lines).rstrip()
        if case.ending:
            said = {"message": text.partition("\n")[0], "type": case.kind}
            ElementTree.SubElement(element, case.ending, said).text = text
        else:
            ElementTree.SubElement(element, "system-out").text = text
        yield element
