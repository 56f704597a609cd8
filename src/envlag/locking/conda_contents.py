"""The Python distributions inside conda packages, whose names often differ from the package's."""

import asyncio
import json
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress

from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version
from rattler import Client
from rattler.package_streaming import PackageArchive

from envlag.locking import channels as conda_channels
from envlag.locking.conda_packages import fetch_one
from envlag.locking.downloads import is_sound, is_stored, stored_at
from envlag.locking.specs import is_built_for_python
from envlag.model.lock import CondaPackage
from envlag.store import atomic, cache

_METADATA = re.compile(
    r"(?:lib/python[^/]+/)?site-packages/([^/-]+)(?:-([^/-]+))?(?:-py[^/]+)?\.(?:dist-info|egg-info|egg)(?:/|$)"
)


def with_provides(
    packages: Sequence[CondaPackage], channels: Sequence[str], client: Client
) -> tuple[CondaPackage, ...]:
    async def describe_all() -> list[CondaPackage]:
        turns = asyncio.Semaphore(16)

        async def describe(package: CondaPackage) -> CondaPackage:
            async with turns:
                return package.model_copy(update={"provides": await _provides(package, channels, client)})

        return await asyncio.gather(*map(describe, packages))

    return tuple(asyncio.run(describe_all()))


def metadata(package: CondaPackage, distribution: str, channels: Sequence[str]) -> bytes:
    """The METADATA file of a distribution in a package. Empty where it has none."""

    async def read() -> bytes:
        archive = await _downloaded(package, channels)
        for path in await _paths(archive):
            found = _METADATA.match(path)
            if found and canonicalize_name(found[1]) == distribution and path.endswith("-info/METADATA"):
                return await archive.read_file(path) or b""
        return b""

    return asyncio.run(read())


async def _provides(package: CondaPackage, channels: Sequence[str], client: Client) -> dict[str, str]:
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
