"""What pip and conda print: lists with one package a line, among whatever else a passage holds, and JSON."""

import json
import re
from typing import Any

from envlag.model.errors import BadInput
from envlag.pastes import conda_lines, labels, pip_lines
from envlag.pastes.passages import LONGEST_LINE, NumberedLine, Passage
from envlag.pastes.paste import Listed, Listing
from envlag.text.nodes import shown

REQUIREMENTS, PIP_LIST, CONDA_LIST = "requirements", "pip list", "conda list"
EXPORT, EXPLICIT, COLLECT_ENV = "conda list --export", "conda list --explicit", "collect_env"

_HEADERS = {
    PIP_LIST: re.compile(r"Package\s+Version\b.*", re.I),
    CONDA_LIST: re.compile(r"#?\s*Name\s+Version\s+Build\b.*", re.I),
    EXPLICIT: re.compile("@EXPLICIT"),
    COLLECT_ENV: re.compile("PyTorch version: .*"),
}
_RULE = re.compile(r"[-=_\u2500|: \t]+")
_PIP_ROW = re.compile(rf"({pip_lines.NAME})\s+\(?(\d[\w.!+-]*)\)?(?:\s+(.*))?", re.ASCII)
# Two environments side by side, or a table of timings. No build is spelled like a version.
_TWO_VERSIONS = re.compile(r"\S+\s+v?\d\S*\s+v?\d+\.\d[^\s_]*(?:\s.*)?")
_WORD = re.compile(pip_lines.NAME)
_PLEASANTRIES = re.compile(
    "hi|hey|hello|thanks|thx|cheers|regards|best|help|edit|update|output|environment|packages|versions"
    "|requirements|dependencies|details|none|true|false|end|total|fast|slow|before|after|.*\\.(?:txt|py|in)",
    re.I,
)
_CODE = re.compile(r"import [\w.]+(?: as \w+)?|from [\w.]+ import .+|def \w+\(.*")
_FIX = "Paste the command's output unchanged, or that of `pip freeze`."


def read_lines(passage: Passage) -> list[Listing]:
    """These forms are told apart line by line, since one passage often mixes them."""
    alone = passage.is_whole
    is_cut = bool(re.search(r"\|\s*(e?grep|rg|findstr|Select-String|head|tail)", passage.command))
    lines = [(number, _undecorated(text)) for number, text in _joined(passage.lines)]
    lines = _without_prose(lines, passage)
    content = [text for _, text in lines if text and not text.startswith("#")]
    plain = [text for text in content if _looks_listed(text)]
    # Bare names, `name=1` and columns are also how prose and code look, so they count only among their like.
    firm = any(re.search(r"[=<>@]|\s\d", text) for text in plain)
    dense = (len(plain) * 2 > len(content) and firm) or (alone and len(plain) == len(content))
    reader = _Reader(dense, conda_specs=_holds_conda_specs(content, alone))
    if is_cut and re.search(r"pip[\d.]* list", passage.command):
        reader.table = PIP_LIST
    for (number, text), (_, above) in zip(lines, [(0, ""), *lines], strict=False):
        reader.read(number, text, above)
    found = [each for each in reader.listings if each.packages or each.includes or each.sources]
    for listing in found:
        unheaded = listing.form in (PIP_LIST, CONDA_LIST) and len(listing.lines) == len(listing.packages)
        listing.partial |= is_cut or (unheaded and all(each.name != "pip" for each in listing.packages))
        listing.doubtful = len(listing.packages) <= 3 and (unheaded or (passage.fenced and not dense))
        listing.doubtful &= not passage.command
    # `x==1` is also Python.
    if passage.fenced and any(_CODE.fullmatch(text[:200]) for text in content):
        found = [listing for listing in found if len(listing.packages) > 3 or listing.form != REQUIREMENTS]
    _report_unread(found, lines, reader.unread, passage.fenced)
    return found


def _without_prose(lines: list[NumberedLine], passage: Passage) -> list[NumberedLine]:
    """A word alone on its line may be a requirement, but not where it is a heading or an answer."""
    is_prose = not passage.fenced and (not passage.is_whole or passage.label.endswith(".md"))
    texts = ["", "", *(text for _, text in lines), ""]

    def kept(heading: str, above: str, text: str, below: str) -> str:
        if not _WORD.fullmatch(text[:LONGEST_LINE]):
            return text
        is_answer = heading.startswith("### ") and not above and not below  # as issue forms write them
        is_word = not labels.package(text) and (is_answer or (is_prose and text.istitle()))
        return "" if is_word or re.fullmatch("---+|===+", below) else text

    return [(number, kept(*texts[index : index + 4])) for index, (number, _) in enumerate(lines)]


class _Reader:
    def __init__(self, dense: bool, conda_specs: bool) -> None:
        self.dense, self.conda_specs = dense, conda_specs
        self.listings: list[Listing] = []
        self.unread: list[NumberedLine] = []
        self._open: dict[str, Listing] = {}
        self.table = ""
        self._apart = False

    def read(self, number: int, text: str, above: str) -> None:
        self._apart |= not text
        if len(text) > LONGEST_LINE:
            self.unread.append((number, text))
        elif form := next((form for form, header in _HEADERS.items() if header.fullmatch(text)), None):
            self._open.pop(form, None)
            self.table, self._apart = form, False
            self._listing(form, number).lines.add(number)
        elif text and not text.startswith("#") and not _RULE.fullmatch(text):
            if listing := self._package(number, text, above):
                listing.lines.add(number)
            else:
                self.unread.append((number, text))

    def _listing(self, form: str, number: int) -> Listing:
        if form not in self._open:
            self._open[form] = Listing(form, number, partial=form == COLLECT_ENV)
            self.listings.append(self._open[form])
        return self._open[form]

    def _package(self, number: int, text: str, above: str) -> Listing | None:
        form, package = self._conda_or_row(number, text)
        if package:
            self._listing(form, number).packages.append(package)
            self._apart = False
            return self._open[form]
        word = text.split(" #")[0].strip()
        if _WORD.fullmatch(word) and (not self.dense or self.table or _PLEASANTRIES.fullmatch(word)):
            return None
        listing = self._listing(REQUIREMENTS, number)
        listing.line = listing.line if listing.lines else number
        return listing if pip_lines.read(listing, number, text, above) else None

    def _conda_or_row(self, number: int, text: str) -> tuple[str, Listed | None]:
        if tagged := re.fullmatch(r"\[(pip3?|conda)\] +(.*)", text):
            read = conda_lines.row if tagged[1] == "conda" else pip_lines.requirement
            return COLLECT_ENV, read(number, tagged[2])
        if package := conda_lines.explicit(number, text):
            return EXPLICIT, package
        uncommented = text.split(" #")[0].strip()
        is_spec = self.conda_specs and not self.table and (self.dense or "=" in text)
        if is_spec or conda_lines.EXPORTED.fullmatch(uncommented):
            return EXPORT, conda_lines.spec(number, uncommented)
        if _TWO_VERSIONS.fullmatch(text):
            return "", None
        row = conda_lines.ROW.fullmatch(text)
        is_build = row and re.search(r"_\d+$", row[3])
        in_columns = self.dense and bool(re.search(r"  |\t", text))
        # Below a table and a blank line, `Ubuntu 22.04` is prose.
        table = self.table if not self._apart or re.search(r"  |\t", text) else ""
        if row and self.table != PIP_LIST:
            has_header = table == CONDA_LIST and (self.dense or "  " in text) and not row[1].istitle()
            if is_build or has_header or (in_columns and PIP_LIST not in self._open):
                return CONDA_LIST, conda_lines.row(number, text)
        if table == PIP_LIST or in_columns or (self.dense and text.endswith(")")):
            return PIP_LIST, _pip_row(number, text)
        return "", None


def _pip_row(number: int, text: str) -> Listed | None:
    row = _PIP_ROW.fullmatch(text)
    # pip has a `docker`, but `Docker 24.0` and `CUDA 12.1` describe the host.
    if (
        not row
        or not re.search("[A-Za-z]", row[1])
        or (not row[1].islower() and labels.is_of_the_host(row[1]))
    ):
        return None
    rest = re.fullmatch(r"(?:\d\S*\s*)?((?:/|[A-Za-z]:[\\/]).*)?(?:wheel|sdist)?", row[3] or "")
    if not rest:
        return None
    # `pip list -v` gives every package's folder, and an editable one's is not site-packages.
    place = "" if re.search(r"-packages(?:\s+\w+)?$", rest[1] or "") else rest[1] or ""
    return pip_lines.pinned(number, row[1], row[2], place)


def _joined(lines: list[NumberedLine]) -> list[NumberedLine]:
    """pip's continued lines. A hash stays on its own, so that its line is accounted for."""
    joined: list[NumberedLine] = []
    for number, text in lines:
        last = joined[-1][1] if joined else ""
        continues = last.endswith(" \\") and len(last) < LONGEST_LINE and "#" not in last
        if continues and text.startswith((" ", "\t")) and not text.lstrip().startswith(("--hash", "#")):
            joined[-1] = (joined[-1][0], last[:-1] + text.strip())
        else:
            joined.append((number, text))
    return joined


def _undecorated(text: str) -> str:
    # Two spaces still mark a column, and a long run would slow every pattern.
    text = re.sub(r"\s{3,}", "  ", text.strip())
    if len(text) > LONGEST_LINE:
        return text
    text = re.sub(r"^(?:[\w./-]+\.(?:txt|in):)?(?:\d+:)?(?=[A-Za-z])", "", text)  # what `grep -Hn` adds
    if re.fullmatch(r"[\w.+!`-]*+ *+(?:\| *+[\w.+!`-]*+ *+)+", text):
        return text.replace("|", "  ").replace("`", "").strip()
    item = re.sub(r"^(?:[-*+\u2022]|\d+\.)\s+", "", text)
    quoted = re.fullmatch(r"([`\"']|\*\*)([^`]+)\1,?", item)
    item = quoted[2] if quoted else item
    # A bullet with one word is more often prose than a package.
    return item if re.search("[=<>@]", item) else text


def _looks_listed(text: str) -> bool:
    if len(text) > LONGEST_LINE:
        return False
    patterns = (conda_lines.ROW, conda_lines.EXPORTED, _PIP_ROW, _RULE, *_HEADERS.values())
    if _WORD.fullmatch(text):
        return not _PLEASANTRIES.fullmatch(text)
    return (
        any(pattern.fullmatch(text) for pattern in patterns)
        or pip_lines.read(Listing("", 0), 0, text)
        or bool(re.fullmatch(r"[a-z_][a-z0-9_.-]*=\d[\w.*]*", text))
    )


def _holds_conda_specs(content: list[str], alone: bool) -> bool:
    """A file for `conda create --file`, where `numpy=1.26` is no misspelt requirement."""
    specs = sum(bool(re.fullmatch(r"[a-z_][a-z0-9_.-]*=\d[\w.*]*(=\S+)?", text[:200])) for text in content)
    exported = any(conda_lines.EXPORTED.fullmatch(text[:200]) for text in content)
    return (alone or exported) and specs * 2 > len(content)


def _report_unread(
    found: list[Listing], lines: list[NumberedLine], unread: list[NumberedLine], fenced: bool
) -> None:
    """A line inside a list, or touching it, may be a package that got damaged."""
    lists = [listing for listing in found if listing.form != COLLECT_ENV]
    read = {number for listing in lists for number in listing.lines}
    for listing in found:
        if listing.form == COLLECT_ENV:
            listing.lines |= set(range(listing.line, max(listing.lines) + 1))
    if not read:
        return
    first, last = min(read), max(read)
    covered = {number for listing in found for number in listing.lines}
    for number, text in unread:
        touches = (fenced or number in (first - 1, last + 1)) and re.match(
            r"\S+$|[\w.-]+\W{1,4}\d", text[:200]
        )
        if number not in covered and (first < number < last or touches):
            lists[0].remarks.append((number, f"{shown(text)} is not read as a package, and is left out."))
            lists[0].lines.add(number)


def read_json(passage: Passage) -> list[Listing]:
    """`pip list --format=json` and `conda list --json`."""
    label = passage.label
    lines = [(number, text) for number, text in passage.lines if text and not text.startswith(("#", "//"))]
    text = "\n".join(text for _, text in lines).strip()
    if not re.match(r'\[\s*\{[^}]*"name"', text):
        return []
    first = lines[0][0]
    try:
        items, end = json.JSONDecoder().raw_decode(text)
    except (ValueError, RecursionError) as error:
        raise BadInput(
            f"{label}:{first}: the list that starts here is not valid JSON: {error}", _FIX
        ) from None
    listing = Listing(CONDA_LIST if '"build_string"' in text else PIP_LIST, first)
    listing.lines = {number for number, _ in lines[: text.count("\n", 0, end) + 1]}
    for item in items:
        if not (package := _json_package(first, item)):
            raise BadInput(f"{label}:{first}: {shown(str(item))} is not a package with a version", _FIX)
        listing.packages.append(package)
    return [listing]


def _json_package(line: int, item: Any) -> Listed | None:
    if not isinstance(item, dict):
        return None
    keys = ("name", "version", "build_string", "channel", "editable_project_location")
    name, version, build, channel, place = (str(item.get(key) or "").strip()[:LONGEST_LINE] for key in keys)
    package = conda_lines.package(line, name, version, build or "pypi_0", channel) if version else None
    return pip_lines.pinned(line, name, version, place) if package and place else package
