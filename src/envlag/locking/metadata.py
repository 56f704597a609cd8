"""What a wheel or a source archive says about itself, read without running any of it."""

import re
import tarfile
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from email.parser import BytesParser
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement

from envlag.model.errors import BuildFailed

_IN_WHEEL = re.compile(r"[^/]+\.dist-info/METADATA")
_IN_SOURCE = re.compile(r"[^/]+/(?:PKG-INFO|(?:[^/]+/)?[^/]+\.egg-info/(?:PKG-INFO|requires\.txt))")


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
