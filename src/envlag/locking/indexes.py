"""The files that the indexes list for a project, and which of them are a private project's."""

import threading
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC
from functools import cache
from pathlib import Path
from urllib.parse import urlsplit

import requests
from packaging.utils import canonicalize_name, canonicalize_version
from pypi_simple import (
    ACCEPT_JSON_PREFERRED,
    PYPI_SIMPLE_ENDPOINT,
    DistributionPackage,
    ProjectPage,
    UnparsableFilenameError,
    UnsupportedContentTypeError,
    UnsupportedRepoVersionError,
    parse_filename,
)

from envlag.locking.addresses import local_path, without_secrets
from envlag.locking.downloads import NETWORK_FIX, TIMEOUT, Connection, download, reason
from envlag.locking.index_settings import BEST_MATCH, IndexSettings
from envlag.locking.wheels import IndexFile
from envlag.model.errors import BuildFailed
from envlag.model.lock import PypiPackage

# The parsed page of a large project takes tens of megabytes, and threads would not parse any faster.
_PARSING = threading.Lock()


@dataclass(frozen=True)
class PrivateProject:
    """One of which another index, or a page of links, has files that the public index lacks."""

    place: str
    """The first of those, without its login."""
    own: tuple[IndexFile, ...]
    """Those files."""
    public: tuple[IndexFile, ...]
    bars_public: bool
    """The two have no release in common, so the public one may be a stranger's."""
    is_undated: bool

    @property
    def files(self) -> tuple[IndexFile, ...]:
        return self.own if self.bars_public else self.own + self.public


def files(name: str, settings: IndexSettings) -> Iterable[IndexFile]:
    """Those that may be chosen."""
    project = private_project(name, settings)
    return project.files if project else everywhere(name, settings)


def everywhere(name: str, settings: IndexSettings) -> Iterator[IndexFile]:
    """An index is asked only once the files of those before it have been passed over."""
    for place in (*settings.find_links, *settings.indexes):
        yield from _at(place, name, settings)


def private_project(name: str, settings: IndexSettings) -> PrivateProject | None:
    """Raises BuildFailed where an index cannot be asked, since it may be the one that has the project."""
    main = public_index(settings)
    places = (place for place in (*settings.find_links, *settings.indexes) if place != main)
    listed = [(place, file) for place in places for file in _at(place, name, settings)]
    public = _at(main, name, settings) if listed and main else []
    by_name = {file.name: file for file in public}
    own = [(place, file) for place, file in listed if not _is_copy(file, by_name.get(file.name))]
    if not own:
        return None
    # PyTorch's `2.4.0+cu121` is a build of the public 2.4.0, and as old.
    released = {file.version: file.uploaded for file in reversed(public)}
    built = {file.version: release for _, file in own if (release := _built_from(file)) in released}
    return PrivateProject(
        place=without_secrets(own[0][0]),
        own=tuple(
            replace(file, uploaded=file.uploaded or released.get(built.get(file.version, "")))
            for _, file in own
        ),
        public=tuple(public),
        bars_public=len(own) == len(listed) and not built and settings.strategy != BEST_MATCH,
        is_undated=not all(file.uploaded for _, file in own),
    )


@cache
def public_index(settings: IndexSettings) -> str:
    """PyPI, or else a mirror of it. The default index may be the private one."""
    pypi = urlsplit(PYPI_SIMPLE_ENDPOINT).hostname
    last_first = settings.indexes[::-1]
    if found := [index for index in last_first if urlsplit(index).hostname == pypi or len(last_first) == 1]:
        return found[0]
    return next((index for index in last_first if _at(index, "pip", settings)), "".join(last_first[:1]))


def _is_copy(file: IndexFile, public: IndexFile | None) -> bool:
    if public is None:
        return False
    if file.sha256 and public.sha256:
        return file.sha256 == public.sha256
    return not (file.size and public.size) or file.size == public.size


def _built_from(file: IndexFile) -> str:
    return file.version.rpartition("+")[0]


def of_version(name: str, version: str, settings: IndexSettings) -> list[IndexFile]:
    wanted = canonicalize_version(version)
    return [file for file in files(name, settings) if canonicalize_version(file.version) == wanted]


def as_package(name: str, file: IndexFile, connection: Connection) -> PypiPackage:
    sha256, size = file.sha256, file.size
    if not sha256:
        path = download(file.address, file.name, "", connection)
        sha256, size = path.parent.name, path.stat().st_size
    return PypiPackage(name=name, version=file.version, filename=file.name, sha256=sha256, size=size)


def _at(place: str, name: str, settings: IndexSettings) -> list[IndexFile]:
    is_index = place in settings.indexes
    address = f"{place}/{name}/" if is_index else place
    try:
        if path := local_path(address):
            (path.parent if is_index else path).stat()
            page = path / "index.html" if path.is_dir() else path
            if not page.is_file():
                return list(_in_folder(name, path))
            return _files(
                name, ProjectPage.from_html(name, page.read_bytes(), base_url=page.as_uri()).packages
            )
        with settings.connection.session(address) as session:
            response = session.get(address, timeout=TIMEOUT, headers={"Accept": ACCEPT_JSON_PREFERRED})
        if is_index and _lacks_project(place, response, settings.connection):
            return []
        response.raise_for_status()
        if is_index and response.history and name not in canonicalize_name(urlsplit(response.url).path):
            raise ValueError("it leads to another page, perhaps to log in")
        with _PARSING:
            return _files(name, ProjectPage.from_response(response, name).packages)
    except (OSError, ValueError, UnsupportedContentTypeError, UnsupportedRepoVersionError) as error:
        raise BuildFailed(
            f"Cannot read the index at {without_secrets(address)}: {reason(error)}",
            f"Check its address and your login. {NETWORK_FIX}",
        ) from None


def _lacks_project(index: str, response: requests.Response, connection: Connection) -> bool:
    return response.status_code == 404 or (
        response.status_code == 403 and _is_object_storage(index, connection)
    )


@cache
def _is_object_storage(index: str, connection: Connection) -> bool:
    """That answers 403 for any project that it lacks. From any other index, 403 is a refusal."""
    with connection.session(index) as session:
        pages = (f"{index}/", f"{index}/envlag-no-such-project/")
        root, missing = (session.get(page, timeout=TIMEOUT, stream=True).status_code for page in pages)
    return root != 403 and missing == 403


def _files(name: str, listed: list[DistributionPackage]) -> list[IndexFile]:
    return [
        IndexFile(
            item.filename,
            item.version,
            item.url,
            item.digests.get("sha256", ""),
            item.size or 0,
            item.is_yanked,
            item.requires_python or "",
            item.upload_time and item.upload_time.astimezone(UTC).date(),
        )
        for item in listed
        if item.version and canonicalize_name(item.project or "") == name
    ]


def _in_folder(name: str, folder: Path) -> Iterator[IndexFile]:
    for path in sorted(folder.glob("*")):
        with suppress(UnparsableFilenameError):
            project, version, _ = parse_filename(path.name, name)
            if canonicalize_name(project) == name:
                yield IndexFile(path.name, version, path.as_uri(), size=path.stat().st_size)
