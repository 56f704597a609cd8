"""The wheels and source archives of a lock, in the cache."""

from collections.abc import Sequence
from pathlib import Path

from envlag.locking import captures, direct, index_settings, indexes
from envlag.locking.downloads import Progress, download, in_parallel, is_sound, is_stored, stored_at
from envlag.locking.index_settings import IndexSettings
from envlag.model.environment import Environment
from envlag.model.errors import BuildFailed
from envlag.model.lock import PypiPackage


def is_cached(package: PypiPackage) -> bool:
    return is_stored(package)


def fetch(packages: Sequence[PypiPackage], environment: Environment, progress: Progress) -> dict[str, Path]:
    """Identity -> file. `progress` counts only what is downloaded."""
    missing = {package.identity: package for package in packages if not is_sound(package)}
    if missing:
        settings = index_settings.read(environment.indexes)

        def get(package: PypiPackage, report: Progress) -> None:
            if package.origin == "index":
                _from_index(package, settings, report)
            else:
                _capture_again(package, environment, settings, report)

        in_parallel(get, sorted(missing.values(), key=lambda package: -package.size), progress)
    return {package.identity: stored_at(package.sha256, package.filename) for package in packages}


def _from_index(package: PypiPackage, settings: IndexSettings, progress: Progress) -> None:
    failure = BuildFailed(
        f"No index has {package.filename} with the hash that the lock holds.",
        "Check `indexes` and your pip settings, or lock again.",
    )
    for file in indexes.files(package.name, settings):
        if file.name == package.filename and file.sha256 in ("", package.sha256):
            try:
                download(file.address, file.name, package.sha256, settings.connection, progress)
                return
            except BuildFailed as error:
                failure = error
    raise failure


def _capture_again(
    package: PypiPackage, environment: Environment, settings: IndexSettings, progress: Progress
) -> None:
    if package.origin == "installed":
        raise BuildFailed(
            f"{package.name} {package.version} was found installed, and no file is known for it.",
            "Name its wheel or its project under `pip`.",
        )
    for wanted in filter(None, map(direct.parse, environment.pip)):
        if wanted.name in ("", package.name):
            archive = captures.capture(wanted.place, settings)
            if archive.parent.name == package.sha256:
                download(archive.as_uri(), package.filename, package.sha256, settings.connection, progress)
                return
    raise BuildFailed(
        f"{package.name} {package.version} is not in the cache, and its source has changed since the lock.",
        "Lock again.",
    )
