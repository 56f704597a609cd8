"""poetry.lock and pdm.lock. New ones name each package's groups. Old ones leave that to pyproject.toml."""

import tomllib
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from packaging.markers import Marker
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from envlag.locking.wheels import Target
from envlag.model.errors import BadInput
from envlag.pastes import pip_lines, poetry_specs
from envlag.pastes.document import Document, Table, address_in, names
from envlag.pastes.lock_files import is_own
from envlag.pastes.needs import Edge, both, either, reached, settled
from envlag.pastes.paste import MINORS, Listing, NoPackages
from envlag.pastes.projects import Project
from envlag.text.files import read_text
from envlag.text.nodes import argument, listed


class _Need(NamedTuple):
    name: str
    constraint: str = "*"
    extras: Iterable[str] = ()
    marker: str = ""


def read_poetry_lock(document: Document) -> None:
    data, choice = document.data, document.choice
    packages: list[Table] = data["package"]
    python = data.get("metadata", {}).get("python-versions", "*")
    document.listing.requires_python = poetry_specs.specifier(poetry_specs.python(python))
    extras: Table = {canonicalize_name(name): needs for name, needs in data.get("extras", {}).items()}
    if all("groups" in package for package in packages):
        document.offers(extras, {group for package in packages for group in package["groups"]} - {"main"})
        markers = {}
        for index, package in enumerate(packages):
            given = package.get("markers", "")
            ways = [
                settled(given.get(group, "") if isinstance(given, dict) else given, choice.extras)
                for group in package["groups"]
                if group == "main" or canonicalize_name(group) in choice.groups
            ]
            if possible := [way for way in ways if way is not None]:
                markers[index] = either(possible)
    else:
        roots = _beside(document)
        if roots is None:
            document.offers(extras, {package.get("category", "main") for package in packages} - {"main"})
            wanted = names(_name_in(need) for extra in choice.extras for need in extras[extra])
            kept = [
                package
                for package in packages
                if package.get("category", "main") in ("main", *choice.groups) and not package.get("optional")
            ]
            roots = [*_tops(kept, _poetry_needs), *map(_Need, wanted)]
            if not any("category" in package for package in packages):
                _say_ungrouped(document)
        markers = _walked(document, packages, roots, _poetry_needs)
    for index, marker in markers.items():
        source = packages[index].get("source", {})
        kind, url = source.get("type"), source.get("url")
        table = {"git": url, "rev": source.get("resolved_reference")} if kind == "git" else {"url": url}
        line = _add(document, packages[index], "" if kind == "legacy" else address_in(source | table), marker)
        document.add_index(line, url if kind == "legacy" else None)


def _name_in(need: str) -> str:
    """Poetry writes `name[extra] (>=1,<2)`, with constraints that pip may not know."""
    return Requirement(need.split("(")[0].split(";")[0]).name


def _poetry_needs(package: Table, extra: str) -> Iterator[_Need]:
    extras = {canonicalize_name(name): needs for name, needs in package.get("extras", {}).items()}
    wanted = names(map(_name_in, extras.get(canonicalize_name(extra), ())))
    for name, dependency in package.get("dependencies", {}).items():
        for variant in poetry_specs.variants(dependency):
            if canonicalize_name(name) in wanted if extra else not variant.get("optional"):
                marker = settled(poetry_specs.marker(variant), [extra])
                if marker is not None:
                    yield _Need(name, variant.get("version", "*"), variant.get("extras", ()), marker)


def read_pdm_lock(document: Document) -> None:
    metadata = document.data["metadata"]
    entries: list[Table] = document.data.get("package", [])
    pythons = {target["requires_python"] for target in metadata.get("targets", ())}
    document.listing.requires_python = poetry_specs.specifier(pythons.pop()) if len(pythons) == 1 else ""
    # A package comes again for each set of its extras.
    with_extras = defaultdict(list)
    for entry in entries:
        for extra in names(entry.get("extras", ())):
            with_extras[entry["name"], extra].append(entry)
    packages = [entry for entry in entries if not entry.get("extras")]

    def needs(package: Table, extra: str) -> Iterator[_Need]:
        for entry in with_extras[package["name"], extra] if extra else [package]:
            found = (pip_lines.requirement(0, text) for text in entry.get("dependencies", ()))
            yield from (_need(each.spec) for each in found if each and each.name)

    if all("groups" in package for package in packages):
        groups = {*metadata.get("groups", ()), *(group for each in packages for group in each["groups"])}
        document.offers(groups - {"default"}, groups - {"default"})
        chosen = {"default", *document.choice.extras, *document.choice.groups}
        markers = {
            index: package.get("marker", "")
            for index, package in enumerate(packages)
            if names(package["groups"]) & chosen
        }
    else:
        roots = _beside(document)
        if roots is None:
            document.offers()
            roots = _tops(packages, needs)
            if metadata.get("groups") != ["default"]:
                _say_ungrouped(document)
        markers = _walked(document, packages, roots, needs)
    for index, marker in markers.items():
        _add(document, packages[index], address_in(packages[index]), marker)


def _add(document: Document, package: Table, address: str, marker: str) -> int:
    line = document.line(f'name = "{package["name"]}"\n')
    if not is_own(address):
        document.add(line, package["name"], package.get("version", ""), address, marker)
    return line


def _need(spec: str) -> _Need:
    wanted = Requirement(spec)
    return _Need(
        wanted.name, str(wanted.specifier).replace("===", "=="), wanted.extras, str(wanted.marker or "")
    )


def _beside(document: Document) -> list[_Need] | None:
    """What the lock's own pyproject.toml asks for. A lock under another name may be any project's."""
    path = document.path.with_name("pyproject.toml")
    if document.path.name != document.listing.form or not path.is_file():
        return None
    file = read_text(argument(str(path)), "a pyproject.toml", "5 MB")
    try:
        listing = Listing(path.name, 1)
        own = Document(tomllib.loads(file.text), file.text, listing, file.label, path, document.choice)
        project = Project(own)
        document.offers(project.extras, project.groups)
        found = project.requirements()
    except NoPackages:
        return None
    except ValueError as error:
        raise BadInput(
            f"{file.label}:1: {document.label} needs this file, which is not valid: {error}", "Correct it."
        ) from None
    document.listing.requires_python = document.listing.requires_python or project.requires_python
    return None if listing.includes else [_need(each.spec) for each in found if each.name]


def _say_ungrouped(document: Document) -> None:
    what = "This lock does not name its groups, and no pyproject.toml beside it does, so all are taken."
    document.listing.remarks.append((0, what))


def _tops(packages: list[Table], needs: Callable[[Table, str], Iterable[_Need]]) -> list[_Need]:
    """Those that no other package leads to, which the project must have asked for itself."""
    onward: dict[str, set[str]] = defaultdict(set)
    for package in packages:
        onward[canonicalize_name(package["name"])] |= names(need.name for need in needs(package, ""))
    needed = set().union(*onward.values())
    tops, seen = [], set()
    for top in sorted(onward, key=lambda name: name in needed):  # the second half has only loops left
        if top not in seen:
            tops.append(_Need(top))
            waiting = [top]
            while waiting:
                seen.add(name := waiting.pop())
                waiting += onward.get(name, set()) - seen
    return tops


def _walked(
    document: Document,
    packages: list[Table],
    roots: list[_Need],
    needs: Callable[[Table, str], Iterable[_Need]],
) -> dict[int, str]:
    by_name = defaultdict(list)
    for index, package in enumerate(packages):
        by_name[canonicalize_name(package["name"])].append(index)
    if missing := names(need.name for need in roots if not need.marker) - by_name.keys():
        what = f"The lock is behind its pyproject.toml, and lacks: {listed(sorted(missing))}."
        document.listing.remarks.append((0, what))
    asked: dict[int, set[tuple[int, str]]] = defaultdict(set)

    def edges(source: int, wanted: Iterable[_Need]) -> Iterator[Edge]:
        for need in wanted:
            targets = by_name.get(canonicalize_name(need.name), [])
            for target in targets:
                if len(targets) == 1 or poetry_specs.allows(need.constraint, packages[target]["version"]):
                    asked[target].add((source, need.marker))
                    yield Edge(target, need.extras, need.marker)

    markers = reached(edges(-1, roots), lambda index, extra: edges(index, needs(packages[index], extra)))
    for indexes in by_name.values():
        if len(forks := [index for index in indexes if index in markers]) > 1:
            votes = {i: [both(markers.get(source, ""), marker) for source, marker in asked[i]] for i in forks}
            pythons = _pythons_of_forks(packages, votes)
            markers = {index: marker for index, marker in markers.items() if index not in forks} | pythons
    return dict(sorted(markers.items()))


def _pythons_of_forks(packages: list[Table], votes: dict[int, list[str]]) -> dict[int, str]:
    """Of a package's versions, each Python on Linux gets the newest of those that meet the most needs."""
    won = defaultdict(list)
    for minor in MINORS:
        target = Target(f"3.{minor}.9", "linux-64")
        ranked = [
            (count, Version(packages[index]["version"]), index)
            for index, markers in votes.items()
            if (count := sum(target.applies(Marker(marker) if marker else None) for marker in markers))
            and poetry_specs.allows(packages[index].get("python-versions", "*"), target.python)
        ]
        if ranked:
            won[max(ranked)[2]].append(f'python_version == "3.{minor}"')
    return {index: either(pythons) for index, pythons in won.items()}
