"""Resolves pip requirements with uv, around the distributions that conda provides."""

import json
import re
import subprocess
import sys
import tempfile
import tomllib
import zipfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date, timedelta
from email.parser import BytesParser
from pathlib import Path
from typing import Any

from packaging.markers import Marker
from packaging.utils import canonicalize_name

from envlag.locking import captures, conda_contents, direct, index_settings, indexes, interpreters, uv
from envlag.locking.addresses import file_name, without_secrets
from envlag.locking.downloads import NETWORK_FIX, download
from envlag.locking.wheels import File, Target
from envlag.model.environment import Environment
from envlag.model.errors import BadInput, BuildFailed, EnvlagError, Unsolvable
from envlag.model.lock import CondaPackage, PypiPackage

_NO_EXTRA = re.compile(r"The package `([\w.-]+) @ \S+` does not have an extra")
_BUILD_FAULT = re.compile(r"Failed to (?:download and )?build|build backend returned an error")
_NETWORK_FAULT = re.compile(
    r"Failed to (?:fetch|download) |Failed to fetch:|error sending request|HTTP status|"
    r"lack of valid authentication|403 Forbidden|network was disabled"
)


@dataclass
class PypiSolver:
    environment: Environment
    """For its indexes, channels and date."""
    target: Target
    conda: Sequence[CondaPackage]
    """The Python to build metadata with, should the host's own fail."""
    _python: str = sys.executable
    _metadata: dict[tuple[str, str], list[str]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self._settings = index_settings.read(self.environment.indexes)

    def resolve(
        self,
        requirements: Sequence[str],
        *,
        fixed: Sequence[CondaPackage] = (),
        prefer: Mapping[str, str] = {},
        from_source: Sequence[str] = (),
        alone: bool = False,
    ) -> tuple[PypiPackage, ...]:
        """All that `requirements` need beyond what `fixed` provides. `alone` leaves dependencies out."""
        lines = [line for line in map(self._line, requirements) if line]
        if not lines:
            return ()
        owners = {name: package for package in fixed for name in package.provides}
        extras: dict[str, list[str]] = {}
        while True:
            done = self._compile(lines, owners, extras, prefer, alone)
            if done.returncode:
                self._recover(done.stderr, owners)
            elif lacking := set(_NO_EXTRA.findall(done.stderr)) & owners.keys() - extras.keys():
                extras |= {name: self._extras(owners[name], name) for name in lacking}
            else:
                entries = tomllib.loads(done.stdout).get("packages", [])
                wanted = [entry for entry in entries if entry["name"] not in owners]
                return tuple(self._package(entry, entry["name"] in from_source) for entry in wanted)

    def _line(self, requirement: str) -> str:
        wanted = direct.parse(requirement)
        if wanted is None:
            return requirement
        if wanted.marker and not Marker(wanted.marker).evaluate(self.target.markers):
            return ""
        address = captures.capture(wanted.place, self._settings).as_uri()
        return f"{wanted.name}{wanted.extras} @ {address}" if wanted.name else f"{address}{wanted.extras}"

    def _compile(
        self,
        lines: Sequence[str],
        owners: Mapping[str, CondaPackage],
        extras: Mapping[str, list[str]],
        prefer: Mapping[str, str],
        alone: bool,
    ) -> subprocess.CompletedProcess[str]:
        with tempfile.TemporaryDirectory(prefix="envlag-") as temporary:
            scratch = Path(temporary)
            stubs = [_stub(n, p.provides[n], extras.get(n, []), scratch) for n, p in owners.items()]
            (scratch / "wanted.in").write_text("\n".join(lines), "utf-8")
            (scratch / "fixed.in").write_text("\n".join(stubs), "utf-8")
            arguments = ["pip", "compile", str(scratch / "wanted.in"), "--no-header", "--no-sources"]
            arguments += ["--constraints", str(scratch / "fixed.in")] if stubs else []
            arguments += [
                "--python-version",
                self.target.python,
                "--python-platform",
                self.target.uv_platform,
            ]
            arguments += ["--no-deps"] if alone else []
            if self.environment.as_of:
                arguments += ["--exclude-newer", _end_of(self.environment.as_of)]
            # uv prefers the versions that its output file already holds.
            (scratch / "pylock.toml").write_text(_earlier_lock(prefer), "utf-8")
            arguments += ["--format", "pylock.toml", "--output-file", str(scratch / "pylock.toml")]
            return uv.run(arguments, self._settings, python=self._python)

    def _recover(self, errors: str, owners: Mapping[str, CondaPackage]) -> None:
        """Returns if another try may succeed."""
        if (
            _BUILD_FAULT.search(errors)
            and not _NETWORK_FAULT.search(errors)
            and self._python == sys.executable
        ):
            python = interpreters.on_host(self.conda, self.target.platform, self.environment.channels)
            if python:
                self._python = str(python)
                return
        raise self._failure(errors, owners)

    def _failure(self, errors: str, owners: Mapping[str, CondaPackage]) -> EnvlagError:
        lines = [line for line in without_secrets(errors).strip().splitlines() if line.strip()]
        first = next((number for number, line in enumerate(lines) if line.startswith("error")), 0)
        undated = [line for line in lines[:first] if "missing an upload date" in line][:1]
        lines = lines[first:] if len(lines) - first < 30 else [*lines[first : first + 6], "...", *lines[-20:]]
        text = "\n".join([*lines, *undated]).removeprefix("error: ")
        if _NETWORK_FAULT.search(errors):
            return BuildFailed(f"Cannot resolve the pip requirements: {text}", NETWORK_FIX)
        if _BUILD_FAULT.search(errors):
            return BuildFailed(
                f"Cannot read what a source-only package requires: {text}",
                "Choose a version or a Python that has a wheel, set `as_of` to the package's time, "
                "or move it to `conda`.",
            )
        if "No solution found" not in errors:
            return BadInput(f"Cannot resolve the pip requirements: {text}", "Correct `pip` or `indexes`.")
        named = [f"{n} {p.provides[n]}" for n, p in owners.items() if re.search(rf"\b{re.escape(n)}\b", text)]
        text += f"\nFixed by conda: {', '.join(named)}." if named else ""
        when = f" as of {self.environment.as_of}" if self.environment.as_of else ""
        return Unsolvable(
            f"No pip packages for Python {self.target.python} on {self.target.platform}{when} fit: {text}",
            f"Check the names, loosen a version, or change `python`{' or `as_of`' if when else ''}.",
        )

    def _extras(self, package: CondaPackage, name: str) -> list[str]:
        """Conda has installed what a distribution always needs, but knows nothing of its extras."""
        found = BytesParser().parsebytes(conda_contents.metadata(package, name, self.environment.channels))
        lines = [f"Provides-Extra: {extra}" for extra in found.get_all("Provides-Extra", [])]
        optional = (line for line in found.get_all("Requires-Dist", []) if re.search(r";.*\bextra\b", line))
        return [*lines, *(f"Requires-Dist: {line}" for line in optional)]

    def _package(self, entry: dict[str, Any], from_source: bool) -> PypiPackage:
        name, version = canonicalize_name(entry["name"]), entry.get("version", "0")
        if place := _place(entry):
            archive = captures.capture(place, self._settings)
            if archive.name == "source.tar.gz":
                proper = f"{name.replace('-', '_')}-{version}.tar.gz"
                archive = download(archive.as_uri(), proper, "", self._settings.connection)
            file = File(archive.name, version, "", archive.parent.name, archive.stat().st_size)
            return indexes.as_package(name, file, self._settings.connection).model_copy(
                update={"origin": "local"}
            )
        listed = [*([] if from_source else entry.get("wheels", [])), *filter(None, [entry.get("sdist")])]
        best = self.target.best(_file(item, version) for item in listed)
        if best is None:
            kind = "source archive" if from_source else f"file for Python {self.target.python}"
            raise Unsolvable(f"{name} {version} has no {kind}.", "Choose another version.")
        return indexes.as_package(name, best, self._settings.connection)


def _end_of(day: date) -> str:
    return f"{min(day, date(9000, 1, 1)) + timedelta(days=1)}T00:00:00Z"


def _earlier_lock(versions: Mapping[str, str]) -> str:
    entries = (
        f"[[packages]]\nname = {json.dumps(n)}\nversion = {json.dumps(v)}\n" for n, v in versions.items()
    )
    return 'lock-version = "1.0"\ncreated-by = "envlag"\n' + ("".join(entries) or "packages = []\n")


def _stub(name: str, version: str, extras: Sequence[str], folder: Path) -> str:
    """A constraint to an empty wheel, so that uv neither changes a conda package nor adds to it."""
    stem = f"{name.replace('-', '_')}-{version}"
    path = folder / f"{stem}-py3-none-any.whl"
    with zipfile.ZipFile(path, "w") as wheel:
        lines = ["Metadata-Version: 2.1", f"Name: {name}", f"Version: {version}", *extras, ""]
        wheel.writestr(f"{stem}.dist-info/METADATA", "\n".join(lines))
        wheel.writestr(f"{stem}.dist-info/WHEEL", "Wheel-Version: 1.0\nTag: py3-none-any\n")
        records = [f"{entry},,\n" for entry in (*wheel.namelist(), f"{stem}.dist-info/RECORD")]
        wheel.writestr(f"{stem}.dist-info/RECORD", "".join(records))
    return f"{name} @ {path.as_uri()}"


def _address(item: dict[str, Any]) -> str:
    return str(item.get("url") or Path(item["path"]).absolute().as_uri())


def _file(item: dict[str, Any], version: str) -> File:
    address = _address(item)
    sha256 = item.get("hashes", {}).get("sha256", "")
    return File(item.get("name") or file_name(address), version, address, sha256, item.get("size", 0))


def _place(entry: dict[str, Any]) -> str | None:
    """Where a package that is on no index came from."""
    item = entry.get("vcs") or entry.get("archive") or entry.get("directory")
    if not item:
        return None
    address = f"git+{_address(item)}@{item['commit-id']}" if "vcs" in entry else _address(item)
    return f"{address}#subdirectory={item['subdirectory']}" if "subdirectory" in item else address
