"""conda's environment.yml, written by hand or exported."""

import re
import textwrap
from pathlib import Path

from envlag.pastes import conda_lines, pip_lines
from envlag.pastes.passages import LONGEST_LINE, NumberedLine, Passage
from envlag.pastes.paste import Listing, PackageSource
from envlag.text.nodes import YamlNode, shown
from envlag.text.syntax import parse

FORM = "environment.yml"
DEPENDENCIES = re.compile(r"""(\s*)["']?dependencies["']? *:\s*(?:[\[&#*].*)?""")
_KEYS = ("name", "channels", "dependencies", "prefix", "variables")


def read_environment_yml(passage: Passage) -> list[Listing]:
    lines, label, end = passage.lines, passage.label, 0
    found: list[Listing] = []
    if re.match(r'\s*\{.*"dependencies"\s*:\s*\[', passage.text, re.S):
        return [_read(lines, label)]
    for index, (_, text) in enumerate(lines):
        # Two are enough to refuse the text.
        if index >= end and len(found) < 3 and (key := DEPENDENCIES.fullmatch(text[:LONGEST_LINE])):
            start, end = _extent(lines, index, key[1], end)
            found.append(_read(lines[start:end], label))
    return [listing for listing in found if listing.packages or listing.includes]


def _extent(lines: list[NumberedLine], index: int, indent: str, earliest: int) -> tuple[int, int]:
    """The lines around `dependencies:` that belong to its file."""
    seen = {"dependencies"}

    def reach(steps: range) -> int:
        furthest = index
        for step in steps:
            text = lines[step][1].removeprefix(indent)
            key = re.match(r"""["']?([a-z][\w-]*)["']? *:(?:\s|$)""", text)
            if key and (key[1] in seen or (key[1] == "name" and step > index and "channels" in seen)):
                break
            if key:
                seen.add(key[1])
            elif not re.match(r"[\s#\]]|-(?:\s|$)|$", text):
                break
            furthest = step if key or step > index else furthest
        return furthest

    return reach(range(index - 1, earliest - 1, -1)), reach(range(index + 1, len(lines))) + 1


def _read(lines: list[NumberedLine], label: str) -> Listing:
    first = lines[0][0]
    text = "\n" * (first - 1) + textwrap.dedent("\n".join(text for _, text in lines))
    entries = parse(text, label, Path()).mapping("dependencies: [numpy]", "an environment.yml")
    listing = Listing(FORM, first, lines={number for number, _ in lines})
    for key, node in entries.items():
        if key == "dependencies":
            for item in node.filled():
                _dependency(listing, item)
        elif key == "channels":
            names = ((item.text(), _line(item)) for item in node.filled())
            listing.sources += [PackageSource("channel", name, line) for name, line in names]
        elif key == "variables":
            pairs = node.mapping("variables: {OMP_NUM_THREADS: 1}")
            listing.variables = {name: value.verbatim() for name, value in pairs.items()}
        elif key == "pip":
            # conda would pass over it, but whoever wrote it meant these to be installed.
            listing.remarks.append((_line(node), "`pip` is outside `dependencies`. It is read all the same."))
            _pip(listing, node)
        elif key not in _KEYS:
            listing.remarks.append((_line(node), f"the key {shown(key)} is not used."))
    return listing


def _dependency(listing: Listing, item: YamlNode) -> None:
    if isinstance(item.value, dict) and item.value.keys() == {"pip"}:
        _pip(listing, item.value["pip"])
        return
    text = _text(item)[:LONGEST_LINE]
    if package := conda_lines.explicit(_line(item), text) or conda_lines.spec(_line(item), text):
        listing.packages.append(package)
    else:
        listing.remarks.append((_line(item), f"{shown(text)} is not a conda package, and is left out."))


def _pip(listing: Listing, node: YamlNode) -> None:
    for item in node.filled():
        text = _text(item)
        if len(text) > LONGEST_LINE or not pip_lines.read(listing, _line(item), text):
            listing.remarks.append((_line(item), f"{shown(text)} is not a requirement, and is left out."))


def _text(item: YamlNode) -> str:
    # YAML joins a line that is indented too far to the one above, which would lose both packages.
    if not isinstance(item.value, str) or " - " in item.value:
        raise item.error(
            "this item of `dependencies` is not one package",
            "Give each package a line, indented like its neighbours. Only `- pip:` holds a list.",
        )
    return item.value.strip()


def _line(node: YamlNode) -> int:
    return node.key_line or node.line
