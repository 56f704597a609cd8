"""Cases as JUnit XML."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Literal
from xml.etree import ElementTree

from envlag.render.blocks import Private
from envlag.render.redaction import redacted

CaseEnding = Literal["failure", "error", "skipped"]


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
