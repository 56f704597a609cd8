"""pixi.lock and conda-lock.yml, which hold a whole list for each platform."""

import platform as host
from collections.abc import Mapping

from packaging.utils import canonicalize_name

from envlag.pastes import conda_lines, pip_lines
from envlag.pastes.document import Document, Table, address_in
from envlag.pastes.lock_files import is_own
from envlag.text.nodes import shown


def read_pixi_lock(document: Document) -> None:
    """Its environments stand for extras and groups, from which pixi makes them."""
    environments = {canonicalize_name(name): each for name, each in document.data["environments"].items()}
    others = environments.keys() - {"default"}
    document.offers(others, others)
    name, *more = sorted(document.choice.extras | document.choice.groups) or ["default"]
    if more:
        raise ValueError(f"its environments cannot be joined. Choose {name} or {more[0]}")
    environment = environments[canonicalize_name(name)]
    # Before version 6, an entry has `url` or `path` in place of `pypi`.
    wheels = {
        each.get("pypi") or each.get("url") or each.get("path"): each for each in document.data["packages"]
    }
    for index in environment.get("indexes", ()):
        document.add_index(document.line(index), index)
    by_platform = environment["packages"]
    # From version 7 a platform may have a name of its own, such as `p1`.
    subdirs = {each["name"]: each.get("subdir") for each in document.data.get("platforms", ())}
    platforms = {name: subdirs.get(name) or name for name in by_platform}
    for entry in by_platform[_platform(document, platforms)] if by_platform else ():
        if "pypi" in entry:
            _add_pip(document, wheels[entry["pypi"]], entry["pypi"].removeprefix("direct+"))
        else:
            _add_conda(document, entry.get("conda") or entry["conda_source"])


def read_conda_lock(document: Document) -> None:
    packages: list[Table] = document.data["package"]
    categories = {package.get("category", "main") for package in packages} - {"main"}
    document.offers(categories, categories)
    chosen = {"main", *document.choice.extras, *document.choice.groups}
    platform = _platform(document, {package["platform"]: package["platform"] for package in packages})
    # A package comes once for each of its categories.
    wanted = {
        package["url"]: package
        for package in packages
        if package["platform"] == platform and canonicalize_name(package.get("category", "main")) in chosen
    }
    for url, package in wanted.items():
        if package["manager"] == "pip":
            _add_pip(document, package, url)
        else:
            _add_conda(document, url)


def _platform(document: Document, platforms: Mapping[str, str]) -> str:
    """`platforms` gives conda's name for each of the lock's. Trials run on Linux, on this processor."""
    here = "linux-aarch64" if host.machine().lower() in ("aarch64", "arm64") else "linux-64"
    chosen = min(
        platforms, key=lambda name: (platforms[name] != here, not platforms[name].startswith("linux"))
    )
    document.listing.platform = platforms[chosen]
    if len(platforms) > 1:
        document.listing.remarks.append((0, f"Of its platforms, {chosen} is read."))
    return chosen


def _add_conda(document: Document, url: str) -> None:
    line = document.line(url)
    if package := conda_lines.explicit(line, url):
        document.listing.packages.append(package)
    elif not is_own(url):
        document.listing.remarks.append((line, f"{shown(url)} is not a conda package, and is left out."))


def _add_pip(document: Document, package: Table, url: str) -> None:
    line = document.line(url)
    is_release = url.startswith("http") and pip_lines.at_address(line, url).version
    if not is_own(url):
        address = "" if is_release else address_in({"url": url})
        document.add(line, package["name"], package.get("version", ""), address)
