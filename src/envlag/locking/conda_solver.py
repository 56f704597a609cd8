"""Solves and queries conda channels. It takes much memory, so it is used through `child`."""

import asyncio
import json
import os
import re
from collections.abc import Coroutine, Iterable, Sequence
from contextlib import suppress
from datetime import UTC, date, datetime, time
from typing import Any, TypeVar

import rattler
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version
from rattler import GenericVirtualPackage, RepoDataRecord
from rattler.exceptions import GatewayError, InvalidMatchSpecError, SolverError
from rattler.package_streaming import PackageArchive

from envlag.locking import channels as conda_channels
from envlag.locking.addresses import without_secrets
from envlag.locking.conda_packages import fetch_one
from envlag.locking.downloads import NETWORK_FIX, is_sound, is_stored, stored_at
from envlag.locking.platforms import conda_system, is_linux, system_and_machine
from envlag.locking.specs import exactly, is_built_for_python, parsed, spec_name
from envlag.model.errors import BuildFailed, Unsolvable
from envlag.model.lock import CondaPackage
from envlag.store import atomic, cache

Returned = TypeVar("Returned")
_CONFLICT_LINES = 30
_METADATA = re.compile(
    r"(?:lib/python[^/]+/)?site-packages/([^/-]+)(?:-([^/-]+))?(?:-py[^/]+)?\.(?:dist-info|egg-info|egg)(?:/|$)"
)


class CondaSolver:
    def __init__(
        self,
        channels: Sequence[str],
        platform: str,
        *,
        as_of: date | None = None,
        cuda: str | None = None,
        glibc: str | None = None,
    ) -> None:
        self.channels = [channel for channel in channels if channel != "nodefaults"]
        self.platform = platform
        self.as_of = as_of
        self._names: dict[str, str] = {}
        self._virtual = _virtual_packages(platform, glibc, cuda)
        self._client = _client()
        self._gateway = rattler.Gateway(cache.folder("repodata"), client=self._client)
        for channel in self.channels:
            self._address(channel)

    def solve(
        self, specs: Sequence[str], *, keep: Sequence[CondaPackage] = (), constraints: Sequence[str] = ()
    ) -> tuple[CondaPackage, ...]:
        """Keeps the builds in `keep` where it can. `provides` is left to `described`."""
        try:
            wanted = [self._spec(spec) for spec in specs]
            solving = rattler.solve(
                self._sources(),
                wanted,
                gateway=self._gateway,
                platforms=self._subdirs,
                locked_packages=self._query([exactly(package) for package in keep]),
                virtual_packages=[*self._virtual, _processor(self.platform, specs)],
                exclude_newer=datetime.combine(self.as_of, time.max, UTC) if self.as_of else None,
                timestamp_policy="allow-missing",
                constraints=[parsed(spec) for spec in constraints],
            )
            records = _finished(solving)
        except (SolverError, InvalidMatchSpecError) as error:
            raise self._conflict(specs, str(error)) from None
        return tuple(sorted(map(self._package, records), key=lambda package: package.name))

    def find(self, specs: Sequence[str]) -> list[CondaPackage]:
        """All builds that match, whatever their date: by ascending version, and then the best last."""
        records = self._query(specs)
        records.sort(key=lambda r: (r.version, not r.track_features, r.build_number, str(r.timestamp or "")))
        return [self._package(record) for record in records]

    def dated(self, specs: Sequence[str]) -> list[tuple[CondaPackage, date | None]]:
        """All builds that match, each with the day that it was made."""
        return [(self._package(r), r.timestamp and r.timestamp.date()) for r in self._query(specs)]

    def described(self, packages: Sequence[CondaPackage]) -> tuple[CondaPackage, ...]:
        """With what the channel's index does not say: the distributions inside, and any missing hash."""
        hashed = [p if p.sha256 else p.but(sha256=fetch_one(p, self.channels).parent.name) for p in packages]
        return _with_provides(hashed, self.channels, self._client)

    @property
    def _subdirs(self) -> list[rattler.Subdir]:
        return [rattler.Subdir(self.platform), rattler.Subdir("noarch")]

    def _address(self, channel: str) -> str:
        address = conda_channels.addresses(channel)[0]
        self._names[address] = conda_channels.name_of(channel)
        return address

    def _sources(self) -> list[rattler.Channel]:
        return [rattler.Channel(address) for address in self._names]

    def _spec(self, text: str) -> rattler.MatchSpec:
        if prefixed := re.fullmatch(r"([^\[]+)::(.*)", text):
            # rattler would look a channel's name up on its default server, and not on the user's mirror.
            name = prefixed[1].removesuffix(f"/{self.platform}").removesuffix("/noarch")
            known = (address for address, other in self._names.items() if other == name)
            text = f"{next(known, None) or self._address(name)}::{prefixed[2]}"
        return parsed(text)

    def _query(self, specs: Sequence[str]) -> list[RepoDataRecord]:
        if not specs:
            return []
        query = self._gateway.query(self._sources(), self._subdirs, map(parsed, specs), recursive=False)
        return [record for records in _finished(query) for record in records]

    def _package(self, record: RepoDataRecord) -> CondaPackage:
        address = without_secrets(record.channel or "").rstrip("/")
        names = (name for known, name in self._names.items() if without_secrets(known) == address)
        return CondaPackage(
            name=record.name.normalized,
            version=str(record.version),
            build=str(record.build),
            channel=next(names, conda_channels.name_of(address)),
            subdir=record.subdir,
            filename=record.file_name,
            sha256=record.sha256.hex() if record.sha256 else "",
            size=record.size or 0,
            noarch="python" if record.noarch.python else "generic" if record.noarch.generic else None,
            depends=tuple(record.depends),
            constrains=tuple(record.constrains),
        )

    def _conflict(self, specs: Sequence[str], explanation: str) -> Unsolvable:
        lines = [re.sub(r"( \| \S+){4,}(?= \| )", " | ...", line) for line in explanation.strip().split("\n")]
        if len(lines) > _CONFLICT_LINES:
            lines = [*lines[: _CONFLICT_LINES - 10], "...", *lines[-10:]]
        when = f" as of {self.as_of}" if self.as_of else ""
        names = ", ".join(dict.fromkeys(map(spec_name, specs)))
        return Unsolvable(
            f"No conda packages for {self.platform}{when} satisfy {names}:" + "\n".join(["", *lines]),
            f"Check the names, or loosen a version{' or move `as_of`' if self.as_of else ''}.",
        )


def _client() -> rattler.Client:
    connection, before = conda_channels.connection(), dict(os.environ)
    # rattler takes these only from variables, as it makes the client. uv must not inherit them.
    os.environ.update(connection.variables())
    try:
        config = rattler.Config.from_toml("tls-no-verify = true" if connection.trusted_hosts else "")
        return rattler.Client.from_config(config, timeout=180)
    finally:
        os.environ.clear()
        os.environ.update(before)


def _finished(work: Coroutine[Any, Any, Returned]) -> Returned:
    try:
        return asyncio.run(work)
    except GatewayError as error:
        what = without_secrets(f"Cannot read a conda channel: {error}")
        raise BuildFailed(what, f"Check `channels`. {NETWORK_FIX}") from None


def _virtual_packages(platform: str, glibc: str | None, cuda: str | None) -> list[GenericVirtualPackage]:
    """Not detected, so that a lock depends on the host that made it as little as it can."""
    versions = dict([conda_system(platform)])
    if is_linux(platform):
        versions |= {"__linux": "4.18"} | ({"__glibc": glibc} if glibc else {})
    versions |= {"__unix": "0"} | ({"__cuda": cuda if "." in cuda else f"{cuda}.99"} if cuda else {})
    return [_virtual(name, version) for name, version in versions.items()]


def _processor(platform: str, specs: Sequence[str]) -> GenericVirtualPackage:
    """The plainest, whose builds run on every host, unless a spec asks for a level."""
    machine = system_and_machine(platform)[1]
    level = re.search(rf"_{machine}-microarch-level[ =>]+([2-4])", "\n".join(specs))
    return _virtual("__archspec", "1", f"{machine}_v{level[1]}" if level else machine)


def _virtual(name: str, version: str, build: str = "0") -> GenericVirtualPackage:
    return GenericVirtualPackage(
        rattler.PackageName(name), rattler.Version(version), rattler.BuildString(build)
    )


def _with_provides(
    packages: Sequence[CondaPackage], channels: Sequence[str], client: rattler.Client
) -> tuple[CondaPackage, ...]:
    async def describe_all() -> list[CondaPackage]:
        turns = asyncio.Semaphore(16)

        async def describe(package: CondaPackage) -> CondaPackage:
            async with turns:
                return package.but(provides=await _provides(package, channels, client))

        return await asyncio.gather(*map(describe, packages))

    return tuple(asyncio.run(describe_all()))


def metadata_of(package: CondaPackage, distribution: str, channels: Sequence[str]) -> bytes:
    """The METADATA file of a distribution in a package. Empty where it has none."""

    async def read() -> bytes:
        archive = await _downloaded(package, channels)
        for path in await _paths(archive):
            found = _METADATA.match(path)
            if found and canonicalize_name(found[1]) == distribution and path.endswith("-info/METADATA"):
                return await archive.read_file(path) or b""
        return b""

    return asyncio.run(read())


async def _provides(package: CondaPackage, channels: Sequence[str], client: rattler.Client) -> dict[str, str]:
    is_library = package.noarch == "python" or is_built_for_python(package)
    if not is_library or package.name in ("python", "python_abi"):
        return {}
    memo = cache.folder("provides") / f"{package.sha256}.json"
    with suppress(OSError, ValueError):
        return dict(json.loads(memo.read_bytes()))
    paths = None
    if not is_stored(package):
        channel = conda_channels.addresses_of_name(package.channel, channels)[0]
        # Reading only the list of files is a shortcut. Whatever stops it, the download explains or avoids.
        with suppress(Exception):
            address = f"{channel}/{package.subdir}/{package.filename}"
            paths = await _paths(await PackageArchive.from_url(client, address, sparse="require"))
    provides = _distributions(paths or await _paths(await _downloaded(package, channels)), package)
    atomic.write_text(memo, json.dumps(provides))
    return provides


async def _downloaded(package: CondaPackage, channels: Sequence[str]) -> PackageArchive:
    if not is_sound(package):
        await asyncio.to_thread(fetch_one, package, channels)
    return await PackageArchive.from_path(stored_at(package.sha256, package.filename))


async def _paths(archive: PackageArchive) -> list[str]:
    return [str(entry.relative_path) for entry in (await archive.paths_json()).paths]


def _distributions(paths: Iterable[str], package: CondaPackage) -> dict[str, str]:
    found = {(match[1], match[2]) for match in map(_METADATA.match, paths) if match}
    versions = {str(canonicalize_name(name)): _version(version, package) for name, version in found}
    return dict(sorted(versions.items()))


def _version(written: str | None, package: CondaPackage) -> str:
    for text in (written or "", package.version):
        # A package that was built without its git history calls itself 0.0.0.
        with suppress(InvalidVersion):
            if any(Version(text).release):
                return str(Version(text))
    return "0"
