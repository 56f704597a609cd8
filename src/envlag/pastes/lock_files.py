"""uv.lock and pylock.toml. Each covers many platforms, so a package keeps the marker of its own."""

import re
import tomllib
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any
from urllib.parse import urlsplit

from packaging.markers import Marker

from envlag.model.errors import BadInput
from envlag.pastes import pip_lines
from envlag.pastes.passages import NumberedLine, Passage
from envlag.pastes.paste import Listing, PackageSource

_TOML = re.compile(r"""\s*(?:[\w."'-]+\s*=|\[|\])""")
_MOST_PATHS = 8

_Table = dict[str, Any]


def read_uv_lock(passage: Passage) -> list[Listing]:
    return _read(passage, "uv.lock", "package", _uv)


def read_pylock(passage: Passage) -> list[Listing]:
    return _read(passage, "pylock.toml", "packages", _pylock)


def _read(
    passage: Passage, form: str, table: str, fill: Callable[[Listing, _Table, list[int]], None]
) -> list[Listing]:
    """A TOML file with one `[[table]]` a package. `fill` is also given the lines on which those start."""
    heading, label = re.compile(rf"\s*\[\[\s*{table}\s*\]\]"), passage.label
    starts = [number for number, text in passage.lines if heading.match(text)]
    if not starts:
        return []
    inside = [index for index, (_, text) in enumerate(passage.lines) if _TOML.match(text[:200])]
    lines = passage.lines[inside[0] : inside[-1] + 1]
    document = _parsed(lines, label)
    listing = Listing(form, lines[0][0], is_lock=True, lines={number for number, _ in lines})
    try:
        listing.requires_python = document.get("requires-python", "").strip()
        fill(listing, document, starts)
    except (KeyError, TypeError, AttributeError, ValueError, RecursionError) as error:
        reason = f"{error} is missing" if isinstance(error, KeyError) else str(error).split("\n")[0]
        raise BadInput(
            f"{label}:{listing.line}: this starts like a {form}, but is not one: {reason}",
            "Paste the whole file, or the output of `pip freeze`.",
        ) from None
    return [listing]


def _parsed(lines: list[NumberedLine], label: str) -> _Table:
    try:
        return tomllib.loads("\n" * (lines[0][0] - 1) + "\n".join(text for _, text in lines))
    except (ValueError, RecursionError) as error:
        line = re.search(r"at line (\d+)", str(error))
        raise BadInput(
            f"{label}:{line[1] if line else lines[-1][0]}: not valid TOML: {str(error).split(' (at ')[0]}",
            "Paste one whole lock file, or the output of `pip freeze`.",
        ) from None


def _pylock(listing: Listing, document: _Table, starts: list[int]) -> None:
    from packaging.pylock import Pylock, PylockValidationError

    try:
        lock = Pylock.from_dict(document)
    except PylockValidationError as error:
        raise ValueError(str(error)) from None
    for line, package in zip(starts, lock.packages, strict=True):
        marker = str(package.marker or "")
        if package.marker and re.search(r"\b(?:extras|dependency_groups)\b", marker):
            chosen = {"extras": frozenset[str](), "dependency_groups": frozenset(lock.default_groups or ())}
            if not package.marker.evaluate({"sys_platform": "linux", **chosen}, "lock_file"):
                listing.remarks.append((line, f"{package.name} is optional, and is left out."))
                continue
            marker = ""
        address = ""
        if vcs := package.vcs:
            address = f"{vcs.type}+{vcs.url or vcs.path}@{vcs.commit_id}"
        elif package.directory:
            address = package.directory.path
        elif package.archive:
            address = package.archive.url or package.archive.path or ""
        _add(listing, line, package.name, str(package.version or ""), address, marker, package.index)


def _uv(listing: Listing, document: _Table, starts: list[int]) -> None:
    if document["version"] != 1:
        raise ValueError(f"it has version {document['version']!r}, and envlag reads version 1")
    packages: list[_Table] = document["package"]
    markers = _reached(packages)
    optional = []
    for index, (line, package) in enumerate(zip(starts, packages, strict=True)):
        source = package.get("source", {})
        if index not in markers:
            optional.append((line, package["name"]))
        elif "virtual" not in source:
            address = next(
                (source[key] for key in ("url", "path", "editable", "directory") if key in source), ""
            )
            if git := re.fullmatch(r"([^?#]+)[^#]*#(\w+)", source.get("git", "")):
                address = f"git+{git[1]}@{git[2]}"
            marker = markers[index] and str(Marker(markers[index]))
            version = package.get("version", "")
            _add(listing, line, package["name"], version, address.strip(), marker, source.get("registry"))
    if optional:
        names = ", ".join(name for _, name in optional)
        listing.remarks.append((optional[0][0], f"left out, as `uv sync` would leave them: {names}."))


def _reached(packages: list[_Table]) -> dict[int, str]:
    """What `uv sync` installs, by its place in the file, with the marker under which it does."""
    by_name = defaultdict(list)
    for index, package in enumerate(packages):
        by_name[package["name"]].append(index)

    def edges(index: int, extra: str) -> Iterator[tuple[int, str, str]]:
        package = packages[index]
        needs = package.get("optional-dependencies", {}).get(extra, [])
        if not extra:
            needs = [*package.get("dependencies", []), *package.get("dev-dependencies", {}).get("dev", [])]
        for need in needs:
            for target in by_name[need["name"]]:
                if all(packages[target].get(key) == need[key] for key in need.keys() & {"version", "source"}):
                    yield from (
                        (target, each, need.get("marker", "")) for each in ("", *need.get("extra", []))
                    )

    roots = [
        i for i, package in enumerate(packages) if {"editable", "virtual"} & {*package.get("source", {})}
    ]
    # Each way to reach a package is the set of markers along it.
    ways: dict[tuple[int, str], set[frozenset[str]]] = defaultdict(set)
    waiting = [(index, "", frozenset[str]()) for index in roots or range(len(packages))]
    while waiting:
        index, extra, way = waiting.pop()
        known = ways[index, extra]
        if any(other <= way for other in known):
            continue
        way = way if len(known) < _MOST_PATHS else frozenset()
        ways[index, extra] = {other for other in known if not way <= other} | {way}
        # uv writes `extra` only for groups that conflict, none of which is installed by default.
        onward = ((target, each, m) for target, each, m in edges(index, extra) if "extra ==" not in m)
        waiting += [(target, each, way | {marker} - {""}) for target, each, marker in onward]
    markers = {}
    for (index, extra), known in ways.items():
        if not extra:
            either = " or ".join(sorted(" and ".join(f"({m})" for m in sorted(way)) for way in known))
            forks = (
                packages[index].get("resolution-markers", [])
                if len(by_name[packages[index]["name"]]) > 1
                else []
            )
            parts = filter(None, (either, " or ".join(f"({fork})" for fork in forks)))
            markers[index] = " and ".join(f"({part})" for part in parts)
    return markers


def _is_default(index: str) -> bool:
    from pypi_simple import PYPI_SIMPLE_ENDPOINT  # slow to import, and only lock files need it

    return urlsplit(index).hostname == urlsplit(PYPI_SIMPLE_ENDPOINT).hostname


def _add(
    listing: Listing, line: int, name: str, version: str, address: str, marker: str, index: str | None
) -> None:
    if not re.fullmatch(pip_lines.NAME, name, re.ASCII):
        raise ValueError(f"{name!r} is not the name of a package")
    listing.packages.append(pip_lines.pinned(line, name, version.strip(), address, marker))
    if index and not _is_default(index):
        listing.sources.append(PackageSource("index", index, line))
