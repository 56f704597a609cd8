"""A dependency file once parsed, and the parts of it that are asked for."""

import re
from bisect import bisect
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from packaging.markers import Marker
from packaging.utils import canonicalize_name

from envlag.model.errors import BadInput
from envlag.pastes import pip_lines
from envlag.pastes.paste import MAX_PACKAGES, Listing, PackageSource
from envlag.text.nodes import listed, shown, suggest

Table = dict[str, Any]


@dataclass(frozen=True)
class Choice:
    """What is wanted beyond a project's main dependencies, by normalised name."""

    extras: frozenset[str] = frozenset()
    groups: frozenset[str] = frozenset()

    def check(self, label: str, extras: Collection[str] = (), groups: Collection[str] = ()) -> None:
        for word, asked, known in (("extra", self.extras, extras), ("group", self.groups, groups)):
            if unknown := sorted(asked - names(known)):
                raise BadInput(
                    f"{label}:1: there is no {word} {shown(unknown[0])}",
                    suggest(unknown[0], sorted(known), f"{word}s"),
                )


def names(spelled: Iterable[str]) -> frozenset[str]:
    return frozenset(map(canonicalize_name, spelled))


class Document:
    def __init__(
        self, data: Table, text: str, listing: Listing, label: str, path: Path, choice: Choice
    ) -> None:
        """`text` starts on the listing's first line."""
        self.data, self.listing, self.label, self.path, self.choice = data, listing, label, path, choice
        self._text, self._at = text, 0
        self._breaks = [match.start() for match in re.finditer("\n", text)]

    def line(self, text: str) -> int:
        """The next that holds `text`. Parsers keep no lines, but they keep the order."""
        at = self._text.find(text, self._at)
        self._at = at if at >= 0 else max(self._text.find(text), 0)
        return self.listing.line + bisect(self._breaks, self._at)

    def offers(self, extras: Collection[str] = (), groups: Collection[str] = ()) -> None:
        """Refuses a choice that the file does not offer, and says what was not chosen."""
        self.choice.check(self.label, extras, groups)
        unasked = {"Extras": names(extras) - self.choice.extras, "Groups": names(groups) - self.choice.groups}
        # A format that does not tell extras from groups offers each as both.
        if names(extras) == names(groups):
            unasked = {"Extras and groups": unasked["Extras"] & unasked["Groups"]}
        for what, left in unasked.items():
            if left:
                self.listing.remarks.append((0, f"{what} that are left out: {listed(sorted(left))}."))

    def add(self, line: int, name: str, version: str, address: str = "", marker: str = "") -> None:
        if not re.fullmatch(pip_lines.NAME, name, re.ASCII):
            raise ValueError(f"{name!r} is not the name of a package")
        if len(self.listing.packages) >= MAX_PACKAGES:
            raise ValueError(f"it passes the limit of {MAX_PACKAGES:,} packages")
        marker = marker and str(Marker(marker))
        self.listing.packages.append(pip_lines.pinned(line, name, version.strip(), address.strip(), marker))

    def add_index(self, line: int, address: str | None) -> None:
        from pypi_simple import PYPI_SIMPLE_ENDPOINT  # slow to import, and only these files need it

        if address and urlsplit(address).hostname != urlsplit(PYPI_SIMPLE_ENDPOINT).hostname:
            self.listing.sources.append(PackageSource("index", address, line))


def address_in(table: Table) -> str:
    """Where a package comes from, if no index. Poetry, PDM, Pipenv and uv spell it nearly alike."""

    def first(*keys: str) -> str:
        return next((table[key] for key in keys if isinstance(table.get(key), str)), "")

    if git := first("git"):
        revision, inside = first("revision", "rev", "ref", "tag", "branch"), first("subdirectory")
        git = re.sub(r"^(\w+@[\w.-]+):", r"ssh://\1/", git.removeprefix("git+"))
        return f"git+{git}{revision and '@'}{revision}{inside and '#subdirectory='}{inside}"
    place = first("url", "file", "path", "editable", "directory")
    return place if re.match(r"$|[./]|[\w+]+:", place) else f"./{place}"
