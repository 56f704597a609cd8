"""The wheels and source archives of a lock, in the cache. A path or an address becomes one archive."""

import gzip
import os
import re
import shutil
import subprocess
import tarfile
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from urllib.parse import parse_qs, urldefrag, urlsplit

from envlag.locking import direct, index_settings, indexes, uv
from envlag.locking.addresses import as_address, file_name, local_path, without_secrets
from envlag.locking.direct import project_files
from envlag.locking.downloads import (
    NETWORK_FIX,
    OnBytes,
    download,
    in_parallel,
    is_sound,
    is_stored,
    stored_at,
)
from envlag.locking.index_settings import IndexSettings
from envlag.locking.wheels import SOURCE_SUFFIXES
from envlag.model.environment import Environment
from envlag.model.errors import BadInput, BuildFailed
from envlag.model.lock import PypiPackage
from envlag.store import temporaries

_VERSION_FROM_GIT = re.compile(
    r"setuptools[-_]scm|hatch-vcs|versioneer|dynamic-versioning|versioningit|\bpbr\b"
)


def is_cached(package: PypiPackage) -> bool:
    return is_stored(package)


def fetch(packages: Sequence[PypiPackage], environment: Environment, progress: OnBytes) -> dict[str, Path]:
    """Identity -> file. `progress` counts only what is downloaded."""
    missing = {package.identity: package for package in packages if not is_sound(package)}
    if missing:
        settings = index_settings.read(environment.indexes)

        def get(package: PypiPackage, report: OnBytes) -> None:
            if package.origin == "index":
                _from_index(package, settings, report)
            else:
                _capture_again(package, environment, settings, report)

        in_parallel(get, sorted(missing.values(), key=lambda package: -package.size), progress)
    return {package.identity: stored_at(package.sha256, package.filename) for package in packages}


def _from_index(package: PypiPackage, settings: IndexSettings, progress: OnBytes) -> None:
    failure = BuildFailed(
        f"No index has {package.filename} with the hash that the lock holds.",
        "Check `indexes` and your pip settings, or lock again.",
    )
    for file in indexes.everywhere(package.name, settings):
        if file.name == package.filename and file.sha256 in ("", package.sha256):
            try:
                download(file.address, file.name, package.sha256, settings.connection, progress)
                return
            except BuildFailed as error:
                failure = error
    raise failure


def _capture_again(
    package: PypiPackage, environment: Environment, settings: IndexSettings, progress: OnBytes
) -> None:
    if package.origin == "installed":
        raise BuildFailed(
            f"{package.name} {package.version} was found installed, and no file is known for it.",
            "Name its wheel or its project under `pip`.",
        )
    for wanted in filter(None, map(direct.parse, environment.pip)):
        if wanted.name in ("", package.name):
            archive = capture(wanted.place, settings)
            if archive.parent.name == package.sha256:
                download(archive.as_uri(), package.filename, package.sha256, settings.connection, progress)
                return
    raise BuildFailed(
        f"{package.name} {package.version} is not in the cache, and its source has changed since the lock.",
        "Lock again.",
    )


def capture(place: str, settings: IndexSettings) -> Path:
    address, fragment = urldefrag(as_address(place))
    options = {key: values[0] for key, values in parse_qs(fragment).items()}
    inner = options.get("subdirectory", "")
    with temporaries.folder() as scratch:
        if address.startswith("git+"):
            project = _clone(address.removeprefix("git+"), scratch / "clone")
        elif (path := local_path(address)) and path.is_dir():
            project = path
        else:
            name = file_name(address)
            name = name if name.endswith((".whl", *SOURCE_SUFFIXES)) else "source.tar.gz"
            archive = download(address, name, options.get("sha256", ""), settings.connection)
            if not inner:
                return archive
            project = _unpack(archive, scratch / "unpacked")
        if not (project / inner).is_dir():
            raise BadInput(f"{without_secrets(address)} has no folder {inner}.", "Correct `subdirectory=`.")
        archive = _pack(project / inner, scratch, settings)
        return download(archive.as_uri(), archive.name, "", settings.connection)


def _clone(address: str, folder: Path) -> Path:
    revision = "HEAD"
    if "@" in urlsplit(address).path:
        address, _, revision = address.rpartition("@")
    folder.mkdir()
    for arguments in (
        ("clone", "--quiet", "--", address, "."),
        ("checkout", "--quiet", revision.lstrip("-"), "--"),
        ("submodule", "--quiet", "update", "--init", "--recursive"),
    ):
        try:
            variables = os.environ | {"GIT_TERMINAL_PROMPT": "0"}
            done = subprocess.run(
                ["git", *arguments], cwd=folder, env=variables, capture_output=True, text=True
            )
        except FileNotFoundError:
            raise BuildFailed("A `git+` requirement needs git, which is missing.", "Install git.") from None
        if done.returncode:
            what = f"Cannot get {revision} of {address}: {done.stderr.strip()}"
            raise BuildFailed(without_secrets(what), f"Check the address and the revision. {NETWORK_FIX}")
    return folder


def _unpack(archive: Path, folder: Path) -> Path:
    if archive.suffix == ".zip":
        shutil.unpack_archive(archive, folder)
    else:
        shutil.unpack_archive(archive, folder, filter="data")
    top = list(folder.iterdir())
    return top[0] if len(top) == 1 else folder


def _with_history(project: Path, folder: Path) -> Path:
    """A copy for a backend to write in. Outside a repository it has no history either."""
    copy, names = folder, project_files(project)
    with suppress(OSError, subprocess.CalledProcessError):
        git = partial(subprocess.check_output, cwd=project, stderr=subprocess.DEVNULL, text=True)
        top = git(["git", "rev-parse", "--show-toplevel"]).rstrip("\n")
        git(["git", "clone", "--quiet", "--shared", "--", top, str(folder)])
        copy = folder / project.resolve().relative_to(top)
    for name in project_files(copy):
        (copy / name).unlink()
    for name in names:
        (copy / name).parent.mkdir(parents=True, exist_ok=True)
        (copy / name).unlink(missing_ok=True)
        shutil.copy(project / name, copy / name)
    return copy


def _pack(project: Path, scratch: Path, settings: IndexSettings) -> Path:
    """The same files always give the same bytes."""
    recipes = (project / name for name in ("pyproject.toml", "setup.py", "setup.cfg"))
    if any(path.is_file() and _VERSION_FROM_GIT.search(path.read_text(errors="replace")) for path in recipes):
        # Only the project's own backend can write the version down while the history is at hand.
        copy = _with_history(project, scratch / "copy")
        built = uv.run(["build", "--sdist", "--out-dir", str(scratch / "built"), str(copy)], settings)
        if built.returncode == 0:
            project = _unpack(next((scratch / "built").glob("*.tar.gz")), scratch / "released")
    archive = scratch / "source.tar.gz"
    with gzip.GzipFile(archive, "wb", mtime=0) as packed, tarfile.open(fileobj=packed, mode="w") as tar:
        for name in project_files(project):
            status = (project / name).stat()
            entry = tarfile.TarInfo(f"source/{name}")
            entry.size, entry.mode = status.st_size, 0o755 if status.st_mode & 0o100 else 0o644
            entry.mtime = 946684800  # a wheel is a zip file, which cannot hold dates before 1980
            with (project / name).open("rb") as file:
                tar.addfile(entry, file)
    return archive
