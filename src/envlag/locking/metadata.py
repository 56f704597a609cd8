"""What an archive says about itself, read without running it, and empty wheels that tell uv the same."""

import re
import tarfile
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date
from email.parser import BytesParser
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import SpecifierSet
from packaging.version import InvalidVersion, Version

from envlag.locking import indexes
from envlag.locking.downloads import download
from envlag.locking.index_settings import IndexSettings
from envlag.locking.wheels import IndexFile, Target
from envlag.model.errors import BuildFailed

_IN_WHEEL = re.compile(r"[^/]+\.dist-info/METADATA")
_IN_SOURCE = re.compile(r"[^/]+/(?:PKG-INFO|(?:[^/]+/)?[^/]+\.egg-info/(?:PKG-INFO|requires\.txt))")
_MOST_RELEASES = 100


@dataclass(frozen=True)
class Metadata:
    requirements: tuple[Requirement, ...]
    """Without any that break today's rules, as some from before 2023 do."""
    extras: tuple[str, ...]
    requires_python: str
    is_complete: bool
    """False for a source archive that tells its requirements only when it is built."""


def read(archive: Path) -> Metadata:
    try:
        files = dict(sorted(_members(archive), key=lambda member: member[0].count("/")))
    except (OSError, EOFError, tarfile.TarError, zipfile.BadZipFile) as error:
        raise BuildFailed(f"Cannot read {archive.name}: {error}.", "Clean the cache and try again.") from None
    main = next((data for name, data in files.items() if not name.endswith(".txt")), b"")
    fields = BytesParser().parsebytes(main, headersonly=True)
    lines = [str(line) for line in fields.get_all("Requires-Dist", [])]
    listed = next((data for name, data in files.items() if name.endswith(".txt")), b"")
    requirements = []
    for line in lines or _from_egg(listed.decode(errors="replace")):
        with suppress(InvalidRequirement):
            requirements.append(Requirement(" ".join(line.split())))
    return Metadata(
        tuple(requirements),
        tuple(str(extra) for extra in fields.get_all("Provides-Extra", [])),
        str(fields.get("Requires-Python", "")),
        bool(lines) or any(".egg-info/" in name or name.endswith("METADATA") for name in files),
    )


def _members(archive: Path) -> Iterator[tuple[str, bytes]]:
    wanted = _IN_WHEEL if archive.suffix == ".whl" else _IN_SOURCE
    if archive.suffix in (".whl", ".zip"):
        with zipfile.ZipFile(archive) as zipped:
            yield from ((name, zipped.read(name)) for name in zipped.namelist() if wanted.fullmatch(name))
        return
    with tarfile.open(archive) as tar:
        for member in tar:
            if member.isfile() and wanted.fullmatch(member.name) and (file := tar.extractfile(member)):
                yield member.name, file.read()


def _from_egg(text: str) -> Iterator[str]:
    """requires.txt puts requirements under headings such as `[extra:marker]`."""
    conditions: list[str] = []
    for line in filter(None, map(str.strip, text.splitlines())):
        if line.startswith("["):
            extra, _, marker = line.strip("[]").partition(":")
            conditions = [*([f'extra == "{extra}"'] if extra else []), *([f"({marker})"] if marker else [])]
        else:
            yield f"{line} ; {' and '.join(conditions)}" if conditions else line


def write_wheel(name: str, version: str, fields: Sequence[str], folder: Path) -> Path:
    stem = f"{name.replace('-', '_')}-{version}"
    path = folder / f"{stem}-py3-none-any.whl"
    with zipfile.ZipFile(path, "w") as wheel:
        lines = ["Metadata-Version: 2.1", f"Name: {name}", f"Version: {version}", *fields, ""]
        wheel.writestr(f"{stem}.dist-info/METADATA", "\n".join(lines))
        wheel.writestr(f"{stem}.dist-info/WHEEL", "Wheel-Version: 1.0\nTag: py3-none-any\n")
        records = [f"{entry},,\n" for entry in (*wheel.namelist(), f"{stem}.dist-info/RECORD")]
        wheel.writestr(f"{stem}.dist-info/RECORD", "".join(records))
    return path


@dataclass
class Unbuilt:
    """Source-only releases, known by what their archives list. For when uv may run no build backend."""

    settings: IndexSettings
    target: Target
    as_of: date | None
    releases: dict[tuple[str, Version], tuple[IndexFile, Metadata]] = field(default_factory=dict)

    def add(self, name: str, wanted: SpecifierSet) -> bool:
        """Reads the newest release not yet read, if that has only source."""
        by_version: dict[Version, list[IndexFile]] = {}
        is_pin = any(each.operator == "==" and "*" not in each.version for each in wanted)
        for file in indexes.files(name, self.settings):
            too_new = self.as_of and file.uploaded and file.uploaded > self.as_of
            if self.target.allows(file.requires_python) and (is_pin or not (too_new or file.yanked)):
                with suppress(InvalidVersion):
                    by_version.setdefault(Version(file.version), []).append(file)
        for version in sorted(wanted.filter(by_version), reverse=True):
            best = self.target.best(by_version[version])
            if best and (name, version) not in self.releases:
                if best.name.endswith(".whl") or len(self.releases) > _MOST_RELEASES:
                    return False
                archive = download(best.address, best.name, best.sha256, self.settings.connection)
                self.releases[name, version] = best, read(archive)
                return True
        return False

    def write(self, folder: Path) -> None:
        for (name, version), (_, found) in self.releases.items():
            fields = [f"Provides-Extra: {extra}" for extra in found.extras if extra.isprintable()]
            # An address would be one more place that a stranger chose.
            fields += [f"Requires-Dist: {each}" for each in found.requirements if not each.url]
            write_wheel(name, str(version), fields, folder)
