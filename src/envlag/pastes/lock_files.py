"""uv.lock, pylock.toml and Pipfile.lock. Each covers many platforms, so a package keeps its marker."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator

from packaging.utils import canonicalize_name

from envlag.pastes.document import Document, Table, address_in
from envlag.pastes.needs import Edge, both, either, reached, settled


def read_pylock(document: Document) -> None:
    from packaging.pylock import Pylock, PylockValidationError

    try:
        lock = Pylock.from_dict(document.data)
    except PylockValidationError as error:
        raise ValueError(str(error)) from None
    document.listing.requires_python = str(lock.requires_python or "")
    document.offers(lock.extras or (), lock.dependency_groups or ())
    # A lock's default groups are its main dependencies, which the standard gives no other place.
    groups = {*document.choice.groups, *map(canonicalize_name, lock.default_groups or ())}
    for package in lock.packages:
        marker = settled(str(package.marker or ""), document.choice.extras, groups)
        address = ""
        if vcs := package.vcs:
            address = f"{vcs.type}+{vcs.url or vcs.path}@{vcs.commit_id}"
        elif package.directory:
            address = address_in({"path": package.directory.path})
        elif package.archive:
            address = package.archive.url or package.archive.path or ""
        if marker is not None and not is_own(address):
            line = document.line(f'name = "{package.name}"')
            document.add(line, package.name, str(package.version or ""), address, marker)
            document.add_index(line, package.index)


def is_own(address: str) -> bool:
    """Whether it is the project itself."""
    return address in (".", "./")


def read_uv_lock(document: Document) -> None:
    data, choice = document.data, document.choice
    if data["version"] != 1:
        raise ValueError(f"it has version {data['version']!r}, and envlag reads version 1")
    document.listing.requires_python = data.get("requires-python", "").strip()
    packages: list[Table] = data["package"]
    by_name = defaultdict(list)
    for index, package in enumerate(packages):
        by_name[package["name"]].append(index)
    folders = {
        index: folder
        for index, package in enumerate(packages)
        if (folder := package.get("source", {}).get("editable") or package.get("source", {}).get("virtual"))
    }
    # A workspace may have no project at its root.
    roots = [index for index, folder in folders.items() if is_own(folder)] or list(folders)
    groups = [data.get("manifest", {}).get("dependency-groups", {})]
    groups += [packages[index].get("dev-dependencies", {}) for index in roots]
    document.offers(
        {extra for index in roots for extra in packages[index].get("optional-dependencies", {})},
        {group for table in groups for group in table},
    )
    # uv writes `extra` in a marker only for extras and groups that conflict, under these names.
    active = {
        f"{kind}-{len(packages[index]['name'])}-{packages[index]['name']}{name and '-'}{name}"
        for index in roots
        for kind, chosen in (("extra", choice.extras), ("group", choice.groups), ("project", [""]))
        for name in chosen
    }

    def edges(needs: Iterable[Table]) -> Iterator[Edge]:
        for need in needs:
            if (marker := settled(need.get("marker", ""), active)) is not None:
                for target in by_name[need["name"]]:
                    if all(packages[target].get(k) == need[k] for k in need.keys() & {"version", "source"}):
                        yield Edge(target, need.get("extra", ()), marker)

    def onward(index: int, extra: str) -> Iterator[Edge]:
        optional = packages[index].get("optional-dependencies", {})
        return edges(optional.get(extra, []) if extra else packages[index].get("dependencies", []))

    start = [Edge(index, choice.extras) for index in roots or range(len(packages))]
    start += edges(need for table in groups for group in choice.groups for need in table.get(group, ()))
    for index, marker in reached(start, onward).items():
        package = packages[index]
        source = package.get("source", {})
        address = address_in(source)
        if git := re.fullmatch(r"([^?#]+)(?:[^#]*?subdirectory=([^&#]+))?[^#]*#(\w+)", source.get("git", "")):
            address = address_in({"git": git[1], "subdirectory": git[2], "rev": git[3]})
        if len(by_name[package["name"]]) > 1:
            forks = (settled(fork, active) for fork in package.get("resolution-markers", []))
            marker = both(marker, either([fork for fork in forks if fork is not None]))
        if "virtual" not in source and not is_own(address):
            line = document.line(f'name = "{package["name"]}"\n')
            document.add(line, package["name"], package.get("version", ""), address, marker)
            document.add_index(line, source.get("registry"))


def read_pipfile_lock(document: Document) -> None:
    data, meta = document.data, document.data["_meta"]
    # Pipenv's `--dev` installs what its lock calls `develop`.
    groups = {
        "dev" if key == "develop" else key: data[key] for key in data if key not in ("_meta", "default")
    }
    document.offers(groups=[name for name, packages in groups.items() if packages or name != "dev"])
    requires = meta.get("requires", {})
    if python := requires.get("python_full_version") or requires.get("python_version"):
        document.listing.requires_python = f"=={python}{'.*' * (python.count('.') < 2)}"
    for source in meta.get("sources", ()):
        document.add_index(document.line(source["url"]), source["url"])
    chosen = (table for name, table in groups.items() if canonicalize_name(name) in document.choice.groups)
    packages = dict(data["default"])
    for table in chosen:
        packages |= {name: package for name, package in table.items() if name not in packages}
    for name, package in packages.items():
        if not is_own(address := address_in(package)):
            # Pipenv copies `extra` from the package that needs this one, which it did ask for.
            marker = settled(package.get("markers", "")) or ""
            version = package.get("version", "").lstrip("=*")
            document.add(document.line(f'"{name}":'), name, version, address, marker)
