"""Builds the wheel of a source-only package, in a throwaway environment with compilers."""

import json
import shutil
import tarfile
import tomllib
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from envlag.locking.locks import builder_lock
from envlag.model.environment import Environment
from envlag.model.errors import BuildFailed, Unsolvable
from envlag.model.lock import Lock, PypiPackage
from envlag.runtimes.contents.workshop import Tools, workshop

_LEGACY = {"requires": ["setuptools>=40.8", "wheel"], "build-backend": "setuptools.build_meta:__legacy__"}


def numpy_abi(lock: Lock) -> str:
    """An extension built against one numpy loads under all with the same answer."""
    parts = lock.distributions.get("numpy", "").split(".")
    return ".".join(parts[: 2 if parts[0] == "1" else 1])


def build(
    package: PypiPackage,
    archive: Path,
    target: Path,
    lock: Lock,
    environment: Environment,
    tools: Tools,
    make_builder: Callable[[Lock, Path, Path], None],
    patience: float,
) -> Path:
    """Returns the wheel, which is kept in the folder `target`."""
    if cached := next(target.glob("*.whl"), None):
        return cached
    with workshop() as shop:
        source = _unpack(archive, shop / "source")
        system = _LEGACY | _build_system(source)
        settings: dict[str, list[str]] = {}
        for name, _, value in (setting.partition("=") for setting in package.build_settings):
            settings.setdefault(name, []).append(value)
        job = {
            "source": str(source.relative_to(shop)),
            "backend": system["build-backend"],
            "backend_path": system.get("backend-path", []),
            "settings": {
                name: values[0] if len(values) == 1 else values for name, values in settings.items()
            },
        }
        builders: dict[tuple[str, ...], Path] = {}

        def call(hook: str, requirements: list[str]) -> Any:
            builder = builder_lock(lock, environment, requirements)
            contents = tuple(held.identity for held in builder.packages)
            if contents not in builders:
                builders[contents] = shop / f"builder-{len(builders)}"
                make_builder(builder, builders[contents], shop)
            (shop / "job.json").write_text(json.dumps(job | {"hook": hook}))
            tools.run_tool(builders[contents], shop, "wheel", "job.json", patience)
            return json.loads((shop / "job.json.answer").read_text())

        (shop / "wheel").mkdir()
        try:
            requirements = list(system["requires"])
            name = call("build_wheel", requirements + call("get_requires_for_build_wheel", requirements))
        except (BuildFailed, Unsolvable) as error:
            raise BuildFailed(
                f"{package.name} {package.version} has no wheel, and building one failed. {error.what}",
                "Pick a release or a Python that has a wheel, or take it from conda.",
            ) from error
        target.mkdir(exist_ok=True)
        return (shop / "wheel" / str(name)).rename(target / name)


def _unpack(archive: Path, folder: Path) -> Path:
    try:
        if zipfile.is_zipfile(archive):
            shutil.unpack_archive(archive, folder, "zip")
        else:
            with tarfile.open(archive) as tar:
                tar.extractall(folder, filter="data")
    except (tarfile.TarError, zipfile.BadZipFile, EOFError) as error:
        raise BuildFailed(f"{archive.name} is not a source archive that can be unpacked: {error}") from error
    inside = list(folder.iterdir())
    return inside[0] if len(inside) == 1 and inside[0].is_dir() else folder


def _build_system(source: Path) -> dict[str, Any]:
    try:
        return dict(tomllib.loads((source / "pyproject.toml").read_text()).get("build-system", {}))
    except FileNotFoundError:
        return {}
    except ValueError as error:
        raise BuildFailed(f"The pyproject.toml of {source.name} cannot be read: {error}") from error
