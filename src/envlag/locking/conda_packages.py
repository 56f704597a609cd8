"""The conda packages of a lock: downloaded to the cache, and linked into a folder."""

import asyncio
import glob
import json
import shutil
import subprocess
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from envlag.locking import channels as conda_channels
from envlag.locking import child
from envlag.locking.downloads import OnBytes, download, in_parallel, is_sound, is_stored, stored_at
from envlag.locking.platforms import is_host
from envlag.locking.specs import needed
from envlag.model.errors import BuildFailed
from envlag.model.frozen import digest
from envlag.model.lock import CondaPackage
from envlag.store import atomic, cache, room, temporaries

_HOST_KEYS = ("url", "link", "extracted_package_dir", "package_tarball_full_path")


def is_cached(package: CondaPackage) -> bool:
    return is_stored(package)


def install(
    packages: Sequence[CondaPackage],
    folder: Path,
    *,
    prefix: str,
    platform: str,
    channels: Sequence[str],
    progress: OnBytes,
) -> dict[str, list[str]]:
    """Identity -> its files, relative to `folder`.

    Most are hard links into the cache, so replace a file and never write into one.
    """
    fetch(packages, channels, progress)
    if not packages:
        return {}
    pending = temporaries.note("unpacking", "")
    try:
        with cache.exclusive("unpacked"):
            while True:
                try:
                    child.call(_link, tuple(packages), folder.absolute(), prefix, platform)
                    break
                except BaseException as error:
                    remove_half_unpacked()
                    mended = [_forget_overwritten(p) for p in packages if isinstance(error, BuildFailed)]
                    if not any(mended):
                        raise
    finally:
        pending.close()
    for leftover in ("CACHEDIR.TAG", "conda-meta/history"):
        (folder / leftover).unlink(missing_ok=True)
    return {package.identity: _scrub_record(package, folder) for package in packages}


def _forget_overwritten(package: CondaPackage) -> int:
    """Counts the entries that it takes off an unpacked package's list, since rattler would stop at them.

    A disk that ignores case, as a Mac's does, keeps one of a link and a file whose names differ only in
    case. Linux's ncurses has such pairs.
    """
    count, stem = 0, f"{package.name}-{package.version}-{package.build}"
    for listing in cache.folder("unpacked").glob(f"{glob.escape(stem)}*/info/paths.json"):
        content = json.loads(listing.read_bytes())
        spellings = Counter(entry["_path"].lower() for entry in content["paths"])
        kept = [
            entry
            for entry in content["paths"]
            if spellings[entry["_path"].lower()] == 1
            or (entry["path_type"] == "softlink") == (listing.parents[1] / entry["_path"]).is_symlink()
        ]
        if lost := len(content["paths"]) - len(kept):
            atomic.write_text(listing, json.dumps(content | {"paths": kept}))
            count += lost
    return count


def remove_half_unpacked() -> None:
    """rattler unpacks into `.NAME-VERSION-BUILD...`, and never looks at those of a process that was ended."""
    for hidden in filter(Path.is_dir, cache.folder("unpacked").glob(".*-*-*")):
        temporaries.remove(hidden)


def fetch(packages: Sequence[CondaPackage], channels: Sequence[str], progress: OnBytes) -> None:
    missing = sorted((package for package in packages if not is_sound(package)), key=lambda p: -p.size)
    in_parallel(lambda package, report: fetch_one(package, channels, report), missing, progress)


def fetch_one(package: CondaPackage, channels: Sequence[str], progress: OnBytes = lambda done: None) -> Path:
    failure = BuildFailed(
        f"{package.name} {package.version} was found installed, and no file is known for it.",
        "Add its channel to `channels`.",
    )
    if not package.filename:
        raise failure
    for channel in conda_channels.addresses_of_name(package.channel, channels):
        address = f"{channel}/{package.subdir}/{package.filename}"
        try:
            return download(address, package.filename, package.sha256, conda_channels.connection(), progress)
        except BuildFailed as error:
            failure = error
    raise failure


def _link(packages: Sequence[CondaPackage], folder: Path, prefix: str, platform: str) -> None:
    import rattler
    from rattler.exceptions import InstallerError, IoError, LinkError, TransactionError

    records = [
        rattler.RepoDataRecord(
            rattler.PackageRecord(
                package.name,
                package.version,
                rattler.BuildString(package.build),
                build_number=0,
                subdir=package.subdir,
                noarch=package.noarch,
                depends=list(package.depends),
                constrains=list(package.constrains),
                sha256=bytes.fromhex(package.sha256),
                size=package.size,
            ),
            package.filename,
            stored_at(package.sha256, package.filename).as_uri(),
            cache.folder("packages").as_uri(),
        )
        for package in packages
    ]
    linking = rattler.install(
        records,
        folder,
        cache_dir=cache.folder("unpacked"),
        installed_packages=[],
        platform=rattler.Subdir(platform),
        execute_link_scripts=False,
        show_progress=False,
        alternative_target_prefix=prefix,
    )
    try:
        with ThreadPoolExecutor(1) as apart:  # the caller may be a notebook, whose own loop is running
            apart.submit(asyncio.run, linking).result()
    except (InstallerError, IoError, LinkError, TransactionError) as error:
        room.check(folder.parent)
        room.check_said(str(error), cache.folder("unpacked"))
        raise BuildFailed(
            f"Cannot install the conda packages: {error}", "Try `envlag clean --downloads`."
        ) from None


def _scrub_record(package: CondaPackage, folder: Path) -> list[str]:
    name = f"conda-meta/{package.name}-{package.version}-{package.build}.json"
    record = json.loads((folder / name).read_bytes())
    kept = {key: value for key, value in record.items() if key not in _HOST_KEYS}
    (folder / name).write_text(json.dumps(kept | {"channel": package.channel}, sort_keys=True), "utf-8")
    return sorted([*record["files"], name])


def python_on_host(conda: Sequence[CondaPackage], platform: str, channels: Sequence[str]) -> Path | None:
    """A lock's own Python, for old `setup.py` files that run on no other. None where it cannot run here."""
    names = needed(["python"], conda, without="pip")
    if not names or not is_host(platform):
        return None
    packages = [package for package in conda if package.name in names]
    folder = cache.folder("interpreters") / digest([package.identity for package in packages])
    with cache.exclusive(f"interpreter-{folder.name}"):
        if not (folder / ".complete").exists():
            shutil.rmtree(folder, ignore_errors=True)
            install(
                packages,
                folder,
                prefix=str(folder),
                platform=platform,
                channels=channels,
                progress=lambda _: None,
            )
            (folder / ".complete").touch()
    python = folder / "bin/python"
    try:
        subprocess.run([python, "-I", "-c", ""], capture_output=True, check=True)
    except (OSError, subprocess.CalledProcessError):
        return None
    return python
