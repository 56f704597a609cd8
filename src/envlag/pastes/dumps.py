"""Labels with versions: what `show_versions()` and its like print, issue forms, and Markdown tables.

A label is a package if `labels` knows it, or under a heading such as `Packages:`. A version in a sentence is
none. `numpy: 1.25` may be a timing, so it counts only among other versions, or under a heading about them.
Beside a tool's list, up to three labels give way to it, and a longer dump that disagrees is a second
environment.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby

from envlag.pastes import labels, pip_lines
from envlag.pastes.passages import LONGEST_LINE, NumberedLine, Passage
from envlag.pastes.paste import Listing
from envlag.text.nodes import shown

DUMP, TABLE = "version dump", "Markdown table"

_MOST_IN_A_LINE = 100
_LABEL = (
    r"(?P<label>[A-Za-z][\w.-]{0,60}?(?: [A-Za-z][\w.-]{0,20}?)??)(?i:[ ._]{1,3}versions?_*)?(?: \([^()]*\))?"
)
_LABELLED = re.compile(rf"{_LABEL} ?: ?(?P<value>.+)")
_IN_CELLS = re.compile(rf"\|? ?{_LABEL} ?\| ?(?P<value>[^|]*?) ?\|?")
_SPACED = re.compile(rf"{_LABEL} (?:= )?(?P<value>v?\d.*)")
# TensorFlow prints its commit first.
_VERSION = re.compile(r"(?:v\S+-g[0-9a-f]{7,12} )?(?:v|tf ?)?(\d[\w.!+-]{0,60})(?: \([^()]*\))?")
_DECIMAL = re.compile(r"\d+(?:\.\d+)?(?:e-?\d+)?")
_ABOUT_VERSIONS = re.compile(r"(?i)version|environment|dependenc|packages|system info|^python\b")
_ABOUT_TIMES = re.compile(r"(?i)\b(?:tim(?:es?|ings?)|seconds?|takes?|took|results?|benchmarks?|speed)\b")
_COMMENTED = re.compile(
    r"(?i)\|? ?[\w ]{1,30}\| ?version ?\| ?(?:notes?|comments?|source|description|licen[sc]e)\b"
)
_ONLY_PACKAGES = re.compile(
    r"(?i)\W*(?:(?:python|optional|installed) )?(?:packages|dependencies)[:-]+"
    r"|\|? ?(?:packages?|librar(?:y|ies)|name|module|dependency)(?: name)? ?\| ?versions? ?\|?"
)
_RULE = re.compile(r"[|: ]*+-[-|: ]*+")
_AS_LABELS = (
    (r"(?m)^Name: (\S+)\nVersion: ", r"\n\1 version: "),
    (r"(?mi)^#+ ([\w. -]{1,40} version)\n(\n?)(?=(?:v|tf ?)?\d)", r"\n\2\1: "),
    (r"(?m)^(\d\S+) (\d\S+) (?=sys\.version_info)", r"scipy version: \1, numpy version: \2, "),
    (r"sys\.version_info\(major=(\d), minor=(\d+), micro=(\d+).*", r"python: \1.\2.\3"),
    (r"(?mi)^(.{0,20}(?:numpy/python|python and numpy) version.*\n+)(\d\S+).*", r"\1numpy version: \2"),
    (r"(?m)^[(\[]?\{(?=[\w-]+: )|(?<=\d)\}(?=,|$)", ""),
)
"""Where a template gives a version no label on its own line. Each keeps the number of lines."""


@dataclass(frozen=True)
class Row:
    line: int
    label: str
    value: str

    @property
    def version(self) -> str | None:
        found = _VERSION.fullmatch(self.value)
        return found[1] if found and pip_lines.is_version(found[1]) else None


def plain(lines: Sequence[NumberedLine]) -> list[NumberedLine]:
    """Without bullets, emphasis and quotes, and with a label for each version that a template implies."""
    short = (text if len(text) <= LONGEST_LINE else "" for _, text in lines)
    bare = (" ".join(re.sub(r"[`'\"\U0001f300-\U0001faff]|\*\*", "", text).split()) for text in short)
    text = "\n".join(re.sub(r"^[-*+\u2022] |,$", "", each) for each in bare)
    for pattern, replacement in _AS_LABELS:
        text = re.sub(pattern, replacement, text)
    return [(number, each) for (number, _), each in zip(lines, text.split("\n"), strict=False)]


def rows(
    lines: Sequence[NumberedLine], patterns: Sequence[re.Pattern[str]] = (_LABELLED, _IN_CELLS)
) -> Iterator[Row]:
    for number, text in lines:
        if not re.search("[0-9]", text) or text.count(", ") + text.count(" : ") > _MOST_IN_A_LINE:
            continue
        # A browser joins the lines of pandas' dump, where it stands right under `<details>`.
        joined = re.findall(r"(?<!\S)[\w.-]++ : \S+", text) if text.count(" : ") > 2 else [text]
        for pieces in (text.split(", ") if ", " in text else joined, joined):
            found = [
                next(filter(None, (each.fullmatch(piece) for each in patterns)), None) for piece in pieces
            ]
            if all(found):
                yield from (Row(number, m["label"], m["value"]) for m in found if m)
                break


def read_labelled(passage: Passage) -> list[Listing]:
    if asked := re.fullmatch(r">>> (?:print\()?(\w+)\.__version__\)?", passage.command.strip()):
        (number, answer), *rest = passage.lines
        passage = replace(passage, lines=[(number, f"{asked[1]} version: {answer}"), *rest])
    tagged = [number for number, text in passage.lines if text.lstrip().startswith(("[pip", "[conda]"))]
    # collect_env has labels too, but its lists say more.
    return _read([line for line in passage.lines if line[0] > max(tagged, default=0)], (_LABELLED, _IN_CELLS))


def read_spaced(passage: Passage) -> list[Listing]:
    """`Ray 2.9.0`. pip's and conda's columns look the same, so this gets only what their reader left."""
    return _read(passage.lines, (_SPACED,))


def _read(lines: Sequence[NumberedLine], patterns: Sequence[re.Pattern[str]]) -> list[Listing]:
    listing, above = Listing(DUMP, 0, partial=True, is_labelled=True), ""
    for is_filled, group in groupby(plain(lines), key=lambda line: bool(line[1])):
        if is_filled:
            block = list(group)
            if any(_COMMENTED.match(text) for _, text in block):
                block = [
                    (number, "|".join(text.lstrip("|").split("|")[:2]).strip()) for number, text in block
                ]
            _read_block(listing, block, list(rows(block, patterns)), above)
            above = block[-1][1]
    listing.line = min(listing.lines, default=0)
    listing.partial = listing.form == DUMP or all(each.name != "pip" for each in listing.packages)
    return [listing] if listing.lines else []


def _read_block(listing: Listing, block: list[NumberedLine], found: list[Row], above: str) -> None:
    if not found:
        return
    texts, listed = dict(block), _listed(block)
    known = [row for row in found if labels.package(row.label)]
    # `numpy: 1.25` may be seconds.
    has_versions = any(row.version and not _DECIMAL.fullmatch(row.version) for row in known) or any(
        _ABOUT_VERSIONS.search(text) and not _ABOUT_TIMES.search(text) for text in [above, *texts.values()]
    )
    cells = {row.line for row in found if "|" in texts[row.line] and _IN_CELLS.fullmatch(texts[row.line])}
    if cells and (rules := {number for number, text in block if "|" in text and _RULE.fullmatch(text)}):
        listing.lines |= cells | rules
    for row in found:
        name, version = _name(row, row.line in listed), row.version
        if version and _DECIMAL.fullmatch(version) and row.line not in listed:
            version = version if has_versions and re.fullmatch(r"\d+\.\d\d?", version) else None
        if name and version:
            listing.form = TABLE if row.line in cells else listing.form
            listing.lines.add(row.line)
            package = pip_lines.pinned(row.line, name, version)
            # Templates often ask for a version twice.
            if not any(each.spec == package.spec for each in listing.packages[-200:]):
                listing.packages.append(package)
        elif (name or known) and has_versions and _may_be_package(row):
            what = "is not one version" if name else "is not a package that envlag knows"
            listing.remarks.append(
                (row.line, f"{shown(f'{row.label}: {row.value}')} {what}, and is left out.")
            )


def _listed(block: list[NumberedLine]) -> set[int]:
    """The lines under a heading that has only packages below it."""
    numbers, is_open = set(), False
    for number, text in block:
        if _ONLY_PACKAGES.fullmatch(text):
            is_open = True
        elif re.search(r"\w:$", text):
            is_open = False
        elif is_open:
            numbers.add(number)
    return numbers


def _name(row: Row, is_listed: bool) -> str | None:
    name = labels.package(row.label)
    # pip's own list holds `sklearn 0.0` and `bs4 0.0.1`, which only point to the real ones.
    if is_listed and (not name or row.value.startswith("0.0")):
        is_name = re.fullmatch(pip_lines.NAME, row.label, re.ASCII) and not labels.is_of_the_host(row.label)
        return row.label if is_name else None
    return name


def _may_be_package(row: Row) -> bool:
    is_other = labels.is_of_the_host(row.label) or row.label.lower() in ("version", "release")
    return not is_other and bool(re.match(r"v?\d+\.\d", row.value))
