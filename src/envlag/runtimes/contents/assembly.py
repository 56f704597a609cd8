"""Turns packages into files. Each is unpacked and compiled once, whichever environments hold it.

Bytecode is not checked against its source, so editing a file in a build has no effect until its __pycache__
is removed. Conda's link scripts are not run. Its activation scripts are, at each launch.
"""

import json
import os
import re
import shutil
import threading
import warnings
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

import installer
from installer.destinations import SchemeDictionaryDestination
from installer.exceptions import InstallerError
from installer.sources import WheelFile

from envlag.locking import archives, conda_packages
from envlag.locking.specs import needed
from envlag.model.environment import Environment
from envlag.model.errors import BuildFailed, EnvlagError
from envlag.model.frozen import digest
from envlag.model.lock import CondaPackage, Lock, Package, PypiPackage
from envlag.model.progress import Advance, Progress
from envlag.runtimes.contents import source_archives
from envlag.runtimes.contents.workshop import PATIENCE, Tools
from envlag.store import bundled, cache

_FORMAT = 2
_NEVER_IMPORTED = re.compile(r"/(?:tests|test|idle_test)/")
_DRIVERS = {"test", "tests", "conftest", "benchmark", "benchmarks", "examples", "scripts"}
"""Some projects install these by accident. They are what is timed, so every side takes the same ones."""

Files = dict[str, str]
"""Path under the prefix -> where that file is on the host."""


def key(package: Package, lock: Lock) -> str:
    """Names a package's files. The same wheel gives others under another Python."""
    varies = isinstance(package, PypiPackage) or package.noarch == "python"
    built_for = (
        source_archives.numpy_abi(lock) if isinstance(package, PypiPackage) and package.is_source else ""
    )
    return digest(_FORMAT, package.identity, lock.platform, varies and lock.python_minor, built_for)


def keyed(lock: Lock) -> dict[str, Package]:
    """In the order of installation: where two hold the same file, the later wins."""
    return {key(package, lock): package for package in lock.packages}


def listing(package_key: str) -> list[str] | None:
    """A package's paths under the prefix, if it has been prepared."""
    try:
        paths: list[str] = json.loads((cache.folder("prepared") / package_key / "paths.json").read_bytes())
    except (OSError, ValueError):
        return None
    return paths


def to_download(packages: Iterable[Package]) -> int:
    return sum(
        package.size
        for package in {package.identity: package for package in packages}.values()
        if not (
            conda_packages.is_cached(package)
            if isinstance(package, CondaPackage)
            else archives.is_cached(package)
        )
    )


@contextmanager
def downloading_ahead(builds: Sequence[tuple[Lock, Environment]]) -> Iterator[list[Future[None]]]:
    """While the first is built, downloads what the others add. A failure is left for its build to meet."""
    is_over, seen = threading.Event(), set[str]()

    def go_on(_: int) -> None:
        if is_over.is_set():
            raise CancelledError

    def download(lock: Lock, environment: Environment) -> None:
        new = [package for package in lock.packages if package.identity not in seen]
        is_first = not seen
        seen.update(package.identity for package in new)
        if not is_first:
            conda = [each for each in new if isinstance(each, CondaPackage)]
            wheels = [each for each in new if isinstance(each, PypiPackage) and not listing(key(each, lock))]
            with suppress(EnvlagError):
                conda_packages.fetch(conda, environment.channels, go_on)
                archives.fetch(wheels, environment, go_on)

    pool = ThreadPoolExecutor(1)
    try:
        yield [pool.submit(download, *each) for each in builds]
    finally:
        is_over.set()
        pool.shutdown(wait=False, cancel_futures=True)


@dataclass(frozen=True)
class Assembly:
    lock: Lock
    environment: Environment
    tools: Tools
    progress: Progress
    patience: float = PATIENCE
    """With a package that is built from source."""

    def files(self, packages: Sequence[Package], folder: Path, workshop: Path) -> Files:
        """Only conda's own files are put in `folder`. The rest stay in the cache."""
        lock = self.lock
        new = [package for package in packages if listing(key(package, lock)) is None]
        conda = {package.identity: package for package in packages if isinstance(package, CondaPackage)}
        # Python compiles what is new, and says where packages for any Python go. Linking it takes a while.
        if new or any(package.noarch == "python" for package in conda.values()):
            conda |= {package.identity: package for package in _python_and_its_needs(lock)}
        wanted = [package for package in new if isinstance(package, PypiPackage)]
        size = to_download([*conda.values(), *wanted])
        with self.progress.step("Downloading" if size else "Unpacking", size or None, quiet=True) as advance:
            installed = self._install(list(conda.values()), folder, advance)
            fetched = archives.fetch(wanted, self.environment, advance)
        if new:
            self._prepare(new, installed, fetched, folder, workshop)
        files: Files = {}
        for package in packages:
            prepared = f"{cache.folder('prepared')}/{key(package, lock)}/files"
            files |= {path: f"{folder}/{path}" for path in installed.get(package.identity, ())}
            files |= {path: f"{prepared}/{path}" for path in _walk(prepared)}
        return files

    def make_folder(self, folder: Path, workshop: Path) -> None:
        """The whole lock as a folder of links into the cache."""
        made: set[str] = set()
        for path, source in self.files(self.lock.packages, folder, workshop).items():
            target = f"{folder}/{path}"
            if source == target:
                continue
            if (parent := os.path.dirname(target)) not in made:
                os.makedirs(parent, exist_ok=True)
                made.add(parent)
            with suppress(FileNotFoundError):
                os.unlink(target)
            try:
                os.link(source, target)
            except OSError:
                shutil.copy2(source, target)

    def _install(
        self, packages: Sequence[CondaPackage], folder: Path, advance: Advance
    ) -> dict[str, list[str]]:
        folder.mkdir(parents=True, exist_ok=True)
        if not packages:
            return {}
        return conda_packages.install(
            packages,
            folder,
            prefix=self.tools.prefix(folder),
            platform=self.lock.platform,
            channels=self.environment.channels,
            progress=advance,
        )

    def _prepare(
        self,
        packages: Sequence[Package],
        installed: dict[str, list[str]],
        fetched: dict[str, Path],
        folder: Path,
        workshop: Path,
    ) -> None:
        jobs = []
        for package in packages:
            own = workshop / key(package, self.lock) / "files"
            own.mkdir(parents=True)
            if isinstance(package, PypiPackage):
                with self.progress.step(f"Unpacking {package.name}", quiet=True):
                    wheel = fetched[package.identity]
                    if package.is_source:
                        wheel = self._wheel_from(package, wheel)
                    _unpack_wheel(wheel, own, self.lock.python_minor)
                if package.goes_first:
                    _put_first(package.name, own / f"lib/python{self.lock.python_minor}/site-packages")
                paths, where = _walk(str(own)), str(own.relative_to(workshop))
            else:
                paths, where = installed[package.identity], self.tools.prefix(folder)
            for path in filter(_is_module, paths):
                source = PurePosixPath(path)
                target = own.relative_to(workshop) / source.parent / f"__pycache__/{source.stem}.{{tag}}.pyc"
                jobs.append([f"{where}/{path}", str(target), path])
        if jobs:
            (workshop / "bytecode.json").write_text(json.dumps(jobs))
            with self.progress.step(f"Compiling {len(jobs):,} modules", quiet=True):
                self.tools.run_tool(folder, workshop, "bytecode", "bytecode.json", PATIENCE)
        for package in packages:
            done = workshop / key(package, self.lock)
            paths = sorted({*_walk(f"{done}/files"), *installed.get(package.identity, ())})
            (done / "paths.json").write_text(json.dumps(paths))
            with cache.exclusive("prepared"):
                if listing(done.name) is None:  # or another envlag was first, and may be reading its own
                    shutil.rmtree(cache.folder("prepared") / done.name, ignore_errors=True)
                    done.rename(cache.folder("prepared") / done.name)

    def _wheel_from(self, package: PypiPackage, archive: Path) -> Path:
        def make_builder(lock: Lock, folder: Path, workshop: Path) -> None:
            Assembly(lock, self.environment, self.tools, self.progress).make_folder(folder, workshop)

        with self.progress.step(f"Building {package.name} {package.version} from source"):
            target = cache.folder("built-wheels") / key(package, self.lock)
            return source_archives.build(
                package, archive, target, self.lock, self.environment, self.tools, make_builder, self.patience
            )


def _is_module(path: str) -> bool:
    return path.startswith("lib/python") and path.endswith(".py") and not _NEVER_IMPORTED.search(path)


def _walk(folder: str) -> list[str]:
    return [f"{parent}/{name}"[len(folder) + 1 :] for parent, _, names in os.walk(folder) for name in names]


def _python_and_its_needs(lock: Lock) -> list[CondaPackage]:
    names = needed(["python"], lock.conda, without="pip")
    return [package for package in lock.conda if package.name in names]


def _put_first(name: str, site: Path) -> None:
    """The working folder may be a checkout of the project, whose code would then run on every side."""
    tops = {
        path.name.partition(".")[0] for path in site.iterdir() if not path.name.endswith(("-info", ".pth"))
    }
    module = f"_envlag_first_{name.replace('-', '_')}"
    shutil.copyfile(bundled.GUEST / "first.py", site / f"{module}.py")
    (site / f"{module}.pth").write_text(f"import {module}; {module}.put_first({sorted(tops - _DRIVERS)!a})\n")


def _unpack_wheel(wheel: Path, prefix: Path, python_minor: str) -> None:
    site = str(prefix / f"lib/python{python_minor}/site-packages")
    headers = prefix / f"include/python{python_minor}" / wheel.name.partition("-")[0]
    scripts = prefix / "bin"
    destination = SchemeDictionaryDestination(
        {
            "purelib": site,
            "platlib": site,
            "headers": str(headers),
            "scripts": str(scripts),
            "data": str(prefix),
        },
        interpreter="/PYTHON",
        script_kind="posix",
        overwrite_existing=True,
    )
    try:
        with warnings.catch_warnings(action="ignore"), WheelFile.open(wheel) as source:
            installer.install(source, destination, {"INSTALLER": b"envlag\n"})
    except (InstallerError, zipfile.BadZipFile, ValueError, KeyError, AssertionError) as error:
        raise BuildFailed(f"{wheel.name} is not a wheel that can be installed: {error}") from error
    # The same files serve every prefix, and a trial's PATH starts with its own.
    for script in filter(Path.is_file, scripts.glob("*")):
        if (text := script.read_bytes()).startswith(b"#!/PYTHON"):
            script.write_bytes(b"#!/usr/bin/env python" + text.removeprefix(b"#!/PYTHON"))
            script.chmod(0o755)
