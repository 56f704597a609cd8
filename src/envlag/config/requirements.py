"""The lists that name packages and where they come from: pip, conda, channels and indexes."""

import os
import re
import tomllib
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from urllib.parse import unquote

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import InvalidName, canonicalize_name

from envlag.config.keys import WrongValue
from envlag.pastes import pip_lines
from envlag.pastes.paste import MAX_PACKAGES
from envlag.text.files import read_text
from envlag.text.nodes import YamlNode, shown

_ARCHIVES = (".whl", ".tar.gz", ".tgz", ".tar.bz2", ".zip")
_HARMLESS = r"(?:^| )--(?:(?:hash|trusted-host)[ =]\S+|require-hashes|prefer-binary)"
_MOST_FILES = 50
_ONE_EACH = "Give one package per item, like"


@dataclass(frozen=True)
class PackageItem:
    """One item of `pip` or `conda`."""

    text: str
    """As the environment holds it."""
    package: str
    """The normalised name."""
    canonical: str
    """The same for all spellings of the same requirement."""
    node: YamlNode = field(compare=False)
    build: str | None = None


def _lines(node: YamlNode) -> list[YamlNode]:
    """The items of a list, or the lines of a block of text."""
    lines = []
    for item in node.filled():
        if not isinstance(item.value, str):
            raise item.error(
                f"an item of {node.label} is a list or a mapping, not text",
                "Write each item on its own, with no colon after it, like `- numpy==1.26`.",
            )
        stripped = (re.sub(r"(?:^|\s)#.*", "", line).strip() for line in item.value.splitlines())
        lines += [item.part(line) for line in stripped if line]
        if len(lines) > MAX_PACKAGES:
            raise item.error(
                f"{node.label} passes the limit of {MAX_PACKAGES:,} packages",
                "List only what the scenario needs.",
            )
    return lines


def package_name(text: str) -> str:
    try:
        return canonicalize_name(text, validate=True)
    except InvalidName:
        raise WrongValue(
            "not the name of a package",
            "List names only, like `needs: [ray, torch]`. Versions belong in the environment.",
        ) from None


def read_pip(node: YamlNode) -> tuple[PackageItem, ...]:
    return tuple(_requirement(item, item.text()) for item in _followed(_lines(node), node.folder, set()))


def _followed(lines: list[YamlNode], folder: Path, seen: set[Path]) -> Iterator[YamlNode]:
    """With each `-r FILE` replaced by its lines. As for pip, only a nested `-r` is relative to its file."""
    for line in lines:
        if not (named := re.fullmatch(r"(?:-r|--requirement[ =]) *(.*)", line.text())):
            yield line
            continue
        name = replace(line.part(named[1].strip("\"'")), folder=folder)
        file = read_text(name, "a requirements file", "5 MB")
        if file.path.resolve() not in seen:
            seen.add(file.path.resolve())
            if len(seen) > _MOST_FILES:
                raise line.error(f"over {_MOST_FILES} requirements files are named", "Join some of them.")
            whole = replace(line, file=file.label)
            inside = tuple(replace(whole.part(text), line=number) for number, text in _joined(file.text))
            yield from _followed(_lines(replace(whole, value=inside)), file.path.parent, seen)


def _joined(text: str) -> Iterator[tuple[int, str]]:
    """The lines of a requirements file, as items of `pip`."""
    number = 1
    for raw in re.split(r"(?<!\\)\n", re.sub(r"(?m)(?:^|[ \t])#.*|(?<![ \t])[ \t]+$", "", text)):
        line = re.sub(_HARMLESS, "", " ".join(raw.replace("\\\n", "").split())).strip()
        line = re.sub(r"^(?:-e|--editable[ =]) *", "", line)
        if re.match(r"(?!file:)[\w+]+://", line) and (name := pip_lines.at_address(number, line).name):
            line = f"{name} @ {line}"
        yield number, line
        number += raw.count("\n") + 1


def _requirement(node: YamlNode, text: str) -> PackageItem:
    if text.startswith("-"):
        raise node.error(f"{shown(text)} is an option of pip, not a requirement", _instead_of_option(text))
    if re.fullmatch(r"\S+\.txt|requirements\S*\.in", text):
        raise node.error(f"{shown(text)} is a requirements file", f"Write `-r {text}`.")
    if re.match(r"(?!file:)[\w+]+://", text):
        raise node.error(f"{shown(text)} does not say which package it is", "Write `NAME @ ADDRESS`.")
    if not text.startswith((".", "/", "~", "file:")):
        if named := re.fullmatch(r"[\w.-]+ *(\[[^\]]*\])? *@ *((?:file:|[./~]).*)", text):
            return _local(node, named[2] + (named[1] or ""))
        is_path = "/" in text or text.split("[")[0].endswith(_ARCHIVES)
        if not is_path or re.search("[@;]", text):
            return _published(node, text)
    return _local(node, text)


def _instead_of_option(text: str) -> str:
    if re.match(r"-c|--constraint", text):
        return "Copy that file's requirements into the `pip` list."
    if re.match(r"-e|--editable", text):
        return "Give the project's path alone, like `./project`. It is built and installed as a copy."
    if re.match(r"-i|-f|--(extra-)?index-url|--find-links", text):
        return (
            "Put the address under `indexes:` in place of this line, or give the project's folder as a side."
        )
    return "List requirements only, each after a dash and a space, like `- numpy==1.26`."


def _published(node: YamlNode, text: str) -> PackageItem:
    try:
        requirement = Requirement(text)
    except InvalidRequirement as error:
        fix = f"{_ONE_EACH} `pip: [numpy==1.26.4, scipy]`."
        if pinned := re.fullmatch(r"([\w.\[\],-]+)(?: *= *| +)(\d[\w.*]*)", text):
            fix = f"Write `{pinned[1]}=={pinned[2]}`."
        elif text[0] in "<>=!":
            fix = 'Put quotes around the whole requirement, like "numpy>=1.2,<2".'
        reason = str(error).splitlines()[0]
        raise node.error(f"{shown(text)} is not a pip requirement: {reason}", fix) from None
    if re.fullmatch(r"[\d.]+", requirement.name):
        raise node.error(f"{shown(text)} is a version without a package", "Write it like `numpy==1.26.4`.")
    if requirement.url and not re.match(r"(?:git\+(?:https?|ssh|file)|https?)://", requirement.url):
        raise node.error(
            f"{shown(requirement.url)} is not an address that envlag can fetch",
            "Use `NAME @ https://...`, `NAME @ git+https://...` or a path that starts with `./`.",
        )
    requirement.name = canonicalize_name(requirement.name)
    return PackageItem(text, requirement.name, str(requirement), node)


def _local(node: YamlNode, text: str) -> PackageItem:
    if text.startswith("file:"):
        text = unquote(re.sub("^file:(?://(?:localhost)?)?", "", text))
    extras = re.search(r"\[[\w ,.-]*\]$", text)
    path = node.path(text[: extras.start()] if extras else text)
    if not os.path.exists(path):
        raise node.error(f"there is no package at {path}", "Correct the path. It is relative to this file.")
    is_project = any(os.path.isfile(path / name) for name in ("pyproject.toml", "setup.py"))
    if not is_project and not (os.path.isfile(path) and path.name.endswith(_ARCHIVES)):
        raise node.error(
            f"{path} is not something that pip can install",
            "Name a wheel, a source archive, or a folder that holds pyproject.toml or setup.py.",
        )
    spelled = f"{path}{extras[0].replace(' ', '') if extras else ''}"
    return PackageItem(spelled, canonicalize_name(_local_name(path)), spelled, node)


def _local_name(path: Path) -> str:
    with suppress(OSError, ValueError, KeyError, TypeError):
        return str(tomllib.loads((path / "pyproject.toml").read_text("utf-8"))["project"]["name"])
    return re.split(r"-(?=\d)", path.name)[0]


def read_conda(node: YamlNode) -> tuple[PackageItem, ...]:
    return tuple(_match_spec(item, item.text()) for item in _lines(node))


def _match_spec(node: YamlNode, text: str) -> PackageItem:
    # Importing rattler takes longer than loading most files.
    from rattler import MatchSpec
    from rattler.exceptions import InvalidMatchSpecError

    what = f"{shown(text)} is not a conda package"
    fix = f"{_ONE_EACH} `conda: [numpy=1.26, scipy]`. Extras in brackets belong under `pip`."
    if text.startswith("-"):
        raise node.error(what, "List packages only. Channels go under `channels:`.")
    try:
        spec = MatchSpec(text, strict=False)
    except InvalidMatchSpecError as error:
        raise node.error(f"{what}: {str(error).splitlines()[0]}", fix) from None
    name = spec.name.normalized
    # The lenient parser takes the `scipy` of `numpy scipy` for a version.
    if not name or re.fullmatch(r"[\d.]+", name) or re.match(r"==[A-Za-z]{2}", spec.version or ""):
        raise node.error(what, fix)
    return PackageItem(text, name, text.lower().replace(" ", ""), node, spec.build)


def read_apt(node: YamlNode) -> tuple[str, ...]:
    """As on `apt install`'s own line, several may stand in one item."""
    found: dict[str, str] = {}
    for item in _lines(node):
        for word in item.text().replace(",", " ").split():
            if not re.fullmatch(
                r"[a-z0-9][a-z0-9+.-]*[a-z0-9+](:[a-z0-9]+)?(=\d[\w.+~:-]*)?", word, re.ASCII
            ):
                raise item.error(
                    f"{shown(word)} is not a Debian package", "Write NAME or NAME=VERSION, like libgomp1."
                )
            found[word.partition("=")[0]] = word
    return tuple(sorted(found.values()))


def read_channels(node: YamlNode) -> tuple[str, ...] | None:
    for item in (items := _lines(node)):
        if not re.fullmatch(r"[\w/][^\s,]*", item.text()):
            raise item.error(
                f"{shown(item.text())} is not a channel",
                "Give one name or address per item, like `channels: [conda-forge]`.",
            )
    return tuple(dict.fromkeys(item.text() for item in items)) or None


def read_indexes(node: YamlNode) -> tuple[str, ...]:
    for item in (items := _lines(node)):
        if not re.fullmatch(r"(?:https?://[^\s/]|file:///)\S*", item.text()):
            raise item.error(
                f"{shown(item.text())} is not the address of an index",
                "Write it like https://example.org/simple.",
            )
    return tuple(dict.fromkeys(item.text() for item in items))
