"""The files that the indexes list for a project."""

import threading
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC
from pathlib import Path

from packaging.utils import canonicalize_name, canonicalize_version
from pypi_simple import (
    ACCEPT_JSON_PREFERRED,
    DistributionPackage,
    ProjectPage,
    UnparsableFilenameError,
    UnsupportedContentTypeError,
    UnsupportedRepoVersionError,
    parse_filename,
)

from envlag.locking.addresses import local_path, without_secrets
from envlag.locking.downloads import NETWORK_FIX, TIMEOUT, Connection, download, reason
from envlag.locking.index_settings import IndexSettings
from envlag.locking.wheels import IndexFile
from envlag.model.errors import BuildFailed
from envlag.model.lock import PypiPackage

# The parsed page of a large project takes tens of megabytes, and threads would not parse any faster.
_PARSING = threading.Lock()


def files(name: str, settings: IndexSettings) -> Iterator[IndexFile]:
    """An index is asked only once the files of those before it have been passed over."""
    for address in (*settings.find_links, *(f"{index}/{name}/" for index in settings.indexes)):
        try:
            yield from _listed(name, address, settings.connection)
        except (OSError, ValueError, UnsupportedContentTypeError, UnsupportedRepoVersionError) as error:
            shown = without_secrets(address)
            raise BuildFailed(f"Cannot read the index at {shown}: {reason(error)}", NETWORK_FIX) from None


def check_access(name: str, settings: IndexSettings) -> None:
    """uv takes a refused login for a missing project, and goes on to the next index."""
    list(files(name, settings))


def of_version(name: str, version: str, settings: IndexSettings) -> list[IndexFile]:
    wanted = canonicalize_version(version)
    return [file for file in files(name, settings) if canonicalize_version(file.version) == wanted]


def as_package(name: str, file: IndexFile, connection: Connection) -> PypiPackage:
    sha256, size = file.sha256, file.size
    if not sha256:
        path = download(file.address, file.name, "", connection)
        sha256, size = path.parent.name, path.stat().st_size
    return PypiPackage(name=name, version=file.version, filename=file.name, sha256=sha256, size=size)


def _listed(name: str, address: str, connection: Connection) -> list[IndexFile]:
    if path := local_path(address):
        page = path / "index.html" if path.is_dir() else path
        if not page.is_file():
            return list(_in_folder(name, path))
        return _files(name, ProjectPage.from_html(name, page.read_bytes(), base_url=page.as_uri()).packages)
    with connection.session(address) as session:
        response = session.get(address, timeout=TIMEOUT, headers={"Accept": ACCEPT_JSON_PREFERRED})
    # An index on object storage answers 403 for a project that it lacks.
    if response.status_code in (403, 404):
        return []
    response.raise_for_status()
    with _PARSING:
        return _files(name, ProjectPage.from_response(response, name).packages)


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
                yield IndexFile(path.name, version, path.as_uri())
