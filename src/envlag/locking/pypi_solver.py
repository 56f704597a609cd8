"""Resolves pip requirements with uv, around the distributions that conda provides."""

import json
import re
import subprocess
import sys
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date, timedelta
from email.parser import BytesParser
from pathlib import Path
from typing import Any

from packaging.markers import Marker
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from envlag.locking import (
    archives,
    conda_packages,
    conda_solver,
    direct,
    index_settings,
    indexes,
    metadata,
    uv,
)
from envlag.locking.addresses import file_name
from envlag.locking.downloads import download
from envlag.locking.metadata import Unbuilt, write_wheel
from envlag.locking.private_projects import PrivateProjects
from envlag.locking.specs import distribution, spec_name
from envlag.locking.wheels import IndexFile, Target
from envlag.model.environment import Environment
from envlag.model.errors import EnvlagError, Unsolvable
from envlag.model.lock import CondaPackage, PypiPackage
from envlag.store import temporaries


@dataclass
class PypiSolver:
    environment: Environment
    """For its indexes, channels and date."""
    target: Target
    conda: Sequence[CondaPackage]
    """The Python to build metadata with, should the host's own fail."""
    _python: str = sys.executable
    _metadata: dict[tuple[str, str], metadata.Metadata | None] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self._settings = index_settings.read(self.environment.indexes)
        self._unbuilt = Unbuilt(self._settings, self.target, self.environment.as_of)
        self._private = PrivateProjects(self._settings, self.target, self.environment.as_of)
        self._forced: set[str] = set()
        self._own: set[str] = set()
        self._from_conda: set[str] = set()

    def notes(self, packages: Sequence[PypiPackage]) -> list[str]:
        read = ((p.name, self._unbuilt.releases.get((p.name, Version(p.version)))) for p in packages)
        groups = {
            "Held at their pasted versions, though these conflict": sorted(self._forced),
            "Taken to need nothing, since only a build on the host would tell (`--trust-paste` allows it)": [
                name for name, release in read if release and not release[1].is_complete
            ],
            **self._private.notes(packages, self._from_conda),
        }
        return [f"{what}: {', '.join(names)}." for what, names in groups.items() if names]

    def resolve(
        self,
        requirements: Sequence[str],
        *,
        fixed: Sequence[CondaPackage] = (),
        prefer: Mapping[str, str] = {},
        from_source: Sequence[str] = (),
        constraints: Sequence[str] = (),
    ) -> tuple[PypiPackage, ...]:
        """All that `requirements` need beyond what `fixed` provides."""
        lines = [line for line in map(self._line, requirements) if line]
        if not lines:
            return ()
        # Before uv may run the build backend of a public package that only shares a name.
        self._private.look_for(
            canonicalize_name(Requirement(line).name) for line in lines if "://" not in line
        )
        owners = {name: package for package in fixed for name in package.provides}
        extras: dict[str, list[str]] = {}
        if self.environment.is_untrusted:
            # Without builds uv would go back, in silence, to the last release that has a wheel.
            for asked in (Requirement(line) for line in lines if not _is_pin(line) and "://" not in line):
                if (name := canonicalize_name(asked.name)) not in owners:
                    self._unbuilt.add(name, asked.specifier)
        while True:
            done = self._compile(lines, owners, extras, prefer, constraints)
            if done.returncode:
                if not (self._recover(done.stderr) or self._force(done.stderr, lines, owners)):
                    versions = {name: package.provides[name] for name, package in owners.items()}
                    raise self._failure(done.stderr, versions)
            elif lacking := set(uv.NO_EXTRA.findall(done.stderr)) & owners.keys() - extras.keys():
                extras |= {name: self._extras(owners[name], name) for name in lacking}
            else:
                entries = tomllib.loads(done.stdout).get("packages", [])
                wanted = [entry for entry in entries if entry["name"] not in owners]
                self._from_conda = {entry["name"] for entry in entries} & owners.keys()
                named = [*self._from_conda, *(entry["name"] for entry in wanted if not _place(entry))]
                if not self._private.look_for(named):
                    return tuple(self._package(entry, entry["name"] in from_source) for entry in wanted)

    def _failure(self, output: str, fixed: Mapping[str, str]) -> EnvlagError:
        error = uv.failure(output, self.target, self.environment.as_of, fixed)
        for name in sorted(self._private.barring - fixed.keys()) if isinstance(error, Unsolvable) else ():
            if re.search(rf"(?<![\w.-]){re.escape(name)}(?![\w-])", error.what):
                private = self._private.conflict(name)
                return Unsolvable(f"{private.what}\n{error.what}", private.fix)
        return error

    def _line(self, requirement: str) -> str:
        wanted = direct.parse(requirement)
        if wanted is None:
            return requirement
        if wanted.marker and not self.target.applies(Marker(wanted.marker)):
            return ""
        archive = archives.capture(wanted.place, self._settings)
        if self.environment.is_project and Path(wanted.place).is_dir():
            self._own.add(archive.parent.name)
        address = archive.as_uri()
        return f"{wanted.name}{wanted.extras} @ {address}" if wanted.name else f"{address}{wanted.extras}"

    def _compile(
        self,
        lines: Sequence[str],
        owners: Mapping[str, CondaPackage],
        extras: Mapping[str, list[str]],
        prefer: Mapping[str, str],
        constraints: Sequence[str],
    ) -> subprocess.CompletedProcess[str]:
        pins = self._pins(lines)
        constraints = [*constraints, *self._private.constraints(skip=owners, any_date=pins)]
        with temporaries.folder() as scratch:
            stubs = [_stub(n, p.provides[n], extras.get(n, []), scratch) for n, p in owners.items()]
            (scratch / "wanted.in").write_text("\n".join(lines), "utf-8")
            (scratch / "fixed.in").write_text("\n".join([*stubs, *constraints]), "utf-8")
            arguments = ["pip", "compile", str(scratch / "wanted.in"), "--no-header", "--no-sources"]
            arguments += ["--constraints", str(scratch / "fixed.in")] if stubs or constraints else []
            if forced := [line for line in (*lines, *stubs) if self._is_forced(line, owners)]:
                (scratch / "forced.in").write_text("\n".join(forced), "utf-8")
                arguments += ["--overrides", str(scratch / "forced.in")]
            arguments += ["--python-version", self.target.python]
            arguments += ["--python-platform", self.target.uv_platform]
            settings = self._private.private_first()
            if self.environment.is_untrusted:
                (scratch / "unbuilt").mkdir()
                self._unbuilt.write(scratch / "unbuilt")
                settings = replace(
                    settings, find_links=((scratch / "unbuilt").as_uri(), *settings.find_links)
                )
                arguments.append("--no-build")
            if self.environment.as_of:
                arguments += ["--exclude-newer", _end_of(self.environment.as_of)]
                # A paste's date is for what it leaves open. A pin's wheel may have been added later.
                arguments += [
                    f"--exclude-newer-package={name}=false" for name in sorted(pins | self._private.undated)
                ]
            # uv prefers the versions that its output file already holds.
            (scratch / "pylock.toml").write_text(_earlier_lock(prefer), "utf-8")
            arguments += ["--format", "pylock.toml", "--output-file", str(scratch / "pylock.toml")]
            return uv.run(
                arguments,
                settings,
                python=self._python,
                config=self._config(),
                extra_variables=self.target.uv_variables,
                stop=self._newly_invalid,
            )

    def _recover(self, output: str) -> bool:
        """Whether another try may succeed."""
        if self._private.look_for(map(canonicalize_name, uv.UNDATED.findall(output))):
            return True
        if self.environment.is_untrusted:
            wanted = uv.source_only(output)
            if [name for name, specifier in wanted if self._unbuilt.add(name, specifier)]:
                return True
        elif uv.is_build_fault(output):
            if self._python == sys.executable and (
                python := conda_packages.python_on_host(
                    self.conda, self.target.platform, self.environment.channels
                )
            ):
                self._python = str(python)
                return True
            unbuilt = uv.UNBUILT.search(output)
            return unbuilt is not None and self._read_unbuilt(unbuilt[1], unbuilt[2])
        if missing := uv.NOT_FOUND.search(output):
            # uv takes a refused login for a missing project. This raises on one.
            list(indexes.everywhere(missing[1], self._settings))
        invalid = self._newly_invalid(output)
        for name, version in invalid:
            self._read_unbuilt(name, version)
        return bool(invalid)

    def _force(self, output: str, lines: Sequence[str], owners: Mapping[str, CondaPackage]) -> bool:
        """Holds the pasted pins that a conflict names. pip lets an environment drift into such a state."""
        pasted = self.environment.paste.packages if self.environment.paste else ()
        pins = {distribution(each.name) for each in pasted if each.conda and each.version} & owners.keys()
        named = ((pins | self._pins(lines)) & uv.demanded(output)) - self._forced
        self._forced |= named
        return bool(named)

    def _pins(self, lines: Sequence[str]) -> set[str]:
        pasted = self.environment.paste.packages if self.environment.paste else ()
        return {spec_name(spec) for spec in {each.spec for each in pasted} & {*lines} if _is_pin(spec)}

    def _is_forced(self, line: str, owners: Mapping[str, CondaPackage]) -> bool:
        name = spec_name(line)
        return name in self._forced and (" @ " if name in owners else "==") in line

    def _newly_invalid(self, output: str) -> set[tuple[str, str]]:
        """uv quietly passes over such a release, so `gym<0.22` would be 0.17 where pip took 0.21."""
        return set(uv.INVALID_METADATA.findall(output)) - self._metadata.keys()

    def _read_unbuilt(self, name: str, version: str) -> bool:
        """Takes a release's requirements from its archive, to give to uv in place of its own reading."""
        if (name, version) in self._metadata:
            return False
        self._metadata[name, version] = None
        if file := self.target.best(indexes.of_version(name, version, self._settings)):
            found = metadata.read(download(file.address, file.name, file.sha256, self._settings.connection))
            self._metadata[name, version] = found if found.is_complete else None
        return self._metadata[name, version] is not None

    def _config(self) -> str:
        return "".join(
            f"[[dependency-metadata]]\nname = {json.dumps(name)}\nversion = {json.dumps(version)}\n"
            f"requires-dist = {json.dumps(list(map(str, found.requirements)))}\n"
            f"provides-extra = {json.dumps(found.extras)}\n"
            for (name, version), found in self._metadata.items()
            if found
        )

    def _extras(self, package: CondaPackage, name: str) -> list[str]:
        """Conda has installed what a distribution always needs, but knows nothing of its extras."""
        found = BytesParser().parsebytes(conda_solver.metadata_of(package, name, self.environment.channels))
        lines = [f"Provides-Extra: {extra}" for extra in found.get_all("Provides-Extra", [])]
        optional = (line for line in found.get_all("Requires-Dist", []) if re.search(r";.*\bextra\b", line))
        return [*lines, *(f"Requires-Dist: {line}" for line in optional)]

    def _package(self, entry: dict[str, Any], from_source: bool) -> PypiPackage:
        name, version = canonicalize_name(entry["name"]), entry.get("version", "0")
        if place := _place(entry):
            archive = archives.capture(place, self._settings)
            if archive.name == "source.tar.gz":
                proper = f"{name.replace('-', '_')}-{version}.tar.gz"
                archive = download(archive.as_uri(), proper, "", self._settings.connection)
            file = IndexFile(archive.name, version, "", archive.parent.name, archive.stat().st_size)
            package = indexes.as_package(name, file, self._settings.connection)
            return package.but(origin="local", goes_first=package.sha256 in self._own)
        if unbuilt := self._unbuilt.releases.get((name, Version(version))):
            return indexes.as_package(name, unbuilt[0], self._settings.connection)
        listed = [*([] if from_source else entry.get("wheels", [])), *filter(None, [entry.get("sdist")])]
        files = self._private.files(name, version) or [_file(item, version) for item in listed]
        best = self.target.best(file for file in files if not (from_source and file.name.endswith(".whl")))
        if from_source and self.environment.is_untrusted:
            files = indexes.of_version(name, version, self._settings)
            best = self.target.best(file for file in files if not file.name.endswith(".whl"))
        if best is None:
            kind = "source archive" if from_source else f"file for Python {self.target.python}"
            raise Unsolvable(f"{name} {version} has no {kind}.", "Choose another version.")
        return indexes.as_package(name, best, self._settings.connection)


def _is_pin(line: str) -> bool:
    return bool(re.match(r"[^;]*==[^*;]*(?:;|$)", line))


def _end_of(day: date) -> str:
    return f"{min(day, date(9000, 1, 1)) + timedelta(days=1)}T00:00:00Z"


def _earlier_lock(versions: Mapping[str, str]) -> str:
    entries = (
        f"[[packages]]\nname = {json.dumps(n)}\nversion = {json.dumps(v)}\n" for n, v in versions.items()
    )
    return 'lock-version = "1.0"\ncreated-by = "envlag"\n' + ("".join(entries) or "packages = []\n")


def _stub(name: str, version: str, extras: Sequence[str], folder: Path) -> str:
    """A constraint to an empty wheel, so that uv neither changes a conda package nor adds to it."""
    return f"{name} @ {write_wheel(name, version, extras, folder).as_uri()}"


def _address(item: dict[str, Any]) -> str:
    return str(item.get("url") or Path(item["path"]).absolute().as_uri())


def _file(item: dict[str, Any], version: str) -> IndexFile:
    address = _address(item)
    sha256 = item.get("hashes", {}).get("sha256", "")
    return IndexFile(item.get("name") or file_name(address), version, address, sha256, item.get("size", 0))


def _place(entry: dict[str, Any]) -> str | None:
    """Where a package that is on no index came from."""
    item = entry.get("vcs") or entry.get("archive") or entry.get("directory")
    if not item:
        return None
    address = f"git+{_address(item)}@{item['commit-id']}" if "vcs" in entry else _address(item)
    return f"{address}#subdirectory={item['subdirectory']}" if "subdirectory" in item else address
