"""Empty wheels that tell uv about a package, so that it neither changes nor builds the real one."""

import zipfile
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path

from packaging.specifiers import SpecifierSet
from packaging.version import InvalidVersion, Version

from envlag.locking import indexes, metadata
from envlag.locking.downloads import download
from envlag.locking.index_settings import IndexSettings
from envlag.locking.wheels import File, Target

_MOST_RELEASES = 100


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
    releases: dict[tuple[str, Version], tuple[File, metadata.Metadata]] = field(default_factory=dict)

    def add(self, name: str, wanted: SpecifierSet) -> bool:
        """Reads the newest release not yet read, if that has only source."""
        by_version: dict[Version, list[File]] = {}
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
                self.releases[name, version] = best, metadata.read(archive)
                return True
        return False

    def write(self, folder: Path) -> None:
        for (name, version), (_, found) in self.releases.items():
            fields = [f"Provides-Extra: {extra}" for extra in found.extras if extra.isprintable()]
            # An address would be one more place that a stranger chose.
            fields += [f"Requires-Dist: {each}" for each in found.requirements if not each.url]
            write_wheel(name, str(version), fields, folder)
