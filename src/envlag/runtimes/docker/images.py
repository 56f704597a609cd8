"""Lock -> image. A tag names an image's content, so whatever exists is never built again.

Images are named `envlag:DIGEST` after their content, with packages under /opt/env. What the cells of a matrix
share goes in lower layers. A small change is a thin layer on the nearest image that is built already, and
never on another thin layer, so they do not pile up. The files that it hides stay in the lower layer, so an
image that is to be handed on should be built again after `envlag clean`.
"""

import json
import os
import shutil
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from docker.types import Mount

from envlag.model.environment import Environment
from envlag.model.errors import BuildFailed
from envlag.model.frozen import digest
from envlag.model.lock import Lock
from envlag.model.progress import Progress
from envlag.runtimes.contents.assembly import Assembly, keyed, listing
from envlag.runtimes.contents.workshop import PATIENCE, workshop
from envlag.runtimes.docker import bases, containers, layers
from envlag.runtimes.docker.engine import REPOSITORY, Engine
from envlag.runtimes.docker.layers import PREFIX
from envlag.runtimes.outcomes import log_tail
from envlag.runtimes.runtime import GUEST_PARENT, Place, guest_call
from envlag.store import atomic, bundled, cache, temporaries

_DEEPEST_MIX = 4  # every layer adds a little to each file that a trial opens
_THIN = 0.25  # of an image's bytes: the most that a thin layer may add, and the most that it may hide


def own_mount(engine: Engine, target: str, path: Path) -> Mount:
    """Of a part of envlag. A virtual machine sees the cache, but may not see where envlag is installed."""
    source = (
        path
        if engine.is_here or path.is_relative_to(cache.root())
        else _copied(path, cache.folder("mounted"))
    )
    return Mount(target, str(source), type="bind", read_only=True)


def guest_mount(engine: Engine) -> Mount:
    return own_mount(engine, f"{GUEST_PARENT}/guest", bundled.GUEST)


def _copied(path: Path, parent: Path) -> Path:
    files = sorted(path.rglob("*.py")) if path.is_dir() else [path]
    copy = parent / digest([(str(file), file.stat().st_mtime_ns, file.stat().st_size) for file in files])
    with cache.exclusive("mounted"):
        if not copy.exists():
            with workshop() as shop:
                (shutil.copytree if path.is_dir() else shutil.copy2)(path, shop / "copy")
                (shop / "copy").rename(copy)
    return copy


def _tag(base: str, packages: Collection[str]) -> str:
    return f"{REPOSITORY}:{digest(base, sorted(packages))}"


def _record(tag: str) -> Path:
    """Of a whole image: its packages and their sizes. A thin one has none, so none is laid on another."""
    return cache.folder("images") / f"{tag.partition(':')[2]}.json"


def _recorded(base: str) -> Iterator[dict[str, int]]:
    for file in sorted(cache.entries("images", "*.json")):
        with suppress(OSError, ValueError, TypeError):
            sizes = dict(json.loads(file.read_bytes()))
            if file == _record(_tag(base, sizes)):
                yield sizes


@dataclass(frozen=True)
class _ContainerTools:
    engine: Engine
    platform: str
    progress: Progress

    def prefix(self, folder: Path) -> str:
        return PREFIX

    def run_tool(self, folder: Path, workshop: Path, module: str, argument: str, patience: float) -> None:
        mounts = [Mount(PREFIX, str(folder), type="bind", read_only=True), guest_mount(self.engine)]
        mounts.append(Mount("/workshop", str(workshop), type="bind"))
        # What it writes must be the user's own. A rootless engine maps root to the user already.
        succeeded, output = containers.run(
            self.engine,
            bases.ensure_base(self.engine, self.platform, None, self.progress),
            [f"{PREFIX}/bin/python", "-I", *guest_call(GUEST_PARENT, module, argument)],
            patience,
            {"mounts": mounts, "network_mode": "none"},
            user="0:0" if self.engine.is_rootless else f"{os.getuid()}:{os.getgid()}",
            working_dir="/workshop",
            environment={"HOME": "/tmp", "USER": "envlag", "PYTHONDONTWRITEBYTECODE": "1"},
        )
        if not succeeded:
            raise BuildFailed(f"Its log ends:{log_tail(output)}")


@dataclass(frozen=True)
class Images:
    engine: Engine
    platform: str

    def find(self, lock: Lock, environment: Environment) -> Place | None:
        base = bases.base_tag(self.engine, self.platform, environment.base, environment.apt)
        image = base and self.engine.image(tag := _tag(base, keyed(lock)))
        return Place(tag, f"{PREFIX}/bin/python", image["Id"]) if image else None

    def build(
        self, lock: Lock, environment: Environment, siblings: Sequence[Lock], progress: Progress
    ) -> Place:
        if place := self.find(lock, environment):
            return place
        base = parent = bases.ensure_base(
            self.engine, self.platform, environment.base, progress, environment.apt
        )
        packages = keyed(lock)
        sizes = {key: package.size for key, package in packages.items()}
        stages = [*layers.shared_stages(sizes, [keyed(other) for other in siblings]), frozenset(packages)]
        below: frozenset[str] = frozenset()
        stored = {key for stage in stages if self.engine.image(_tag(base, stage)) for key in stage}
        if nearest := self._nearest(base, sizes, sum(sizes[key] for key in sizes.keys() - stored)):
            parent, below, stages = _tag(base, nearest), nearest, stages[-1:]
        for stage in stages:
            # Of two that built one tag at once, the first would be left without a name.
            with cache.exclusive(f"image-{digest(base, sorted(stage))}"):
                if not self.engine.image(tag := _tag(base, stage)):
                    _record(tag).unlink(missing_ok=True)
                    assembly = self.assembly(lock, environment, progress)
                    self.derive(parent, below, tag, stage, assembly, thin=bool(nearest))
                    if not nearest and (parent == base or _record(parent).exists()):
                        atomic.write_text(_record(tag), json.dumps({key: sizes[key] for key in stage}))
            parent, below = _tag(base, stage), stage
        return self.found(lock, environment)

    def _nearest(self, base: str, sizes: Mapping[str, int], otherwise: int) -> frozenset[str]:
        """The packages of the whole image that needs the thinnest layer, if under `otherwise` bytes."""
        most, options = _THIN * sum(sizes.values()), []
        for held in _recorded(base):
            added, gone = sum(sizes[key] for key in sizes.keys() - held), held.keys() - sizes
            hidden = sum(held[key] for key in gone)
            if added < otherwise and max(added, hidden) <= most and all(map(listing, gone)):
                options.append((added, hidden, sorted(held)))
        for *_, keys in sorted(options):
            if self.engine.image(tag := _tag(base, keys)):
                return frozenset(keys)
            _record(tag).unlink(missing_ok=True)
        return frozenset()

    def found(self, lock: Lock, environment: Environment) -> Place:
        if place := self.find(lock, environment):
            return place
        raise BuildFailed(f"{self.engine.title} reported no error, but the image that it built is missing.")

    def assembly(self, lock: Lock, environment: Environment, progress: Progress) -> Assembly:
        return Assembly(lock, environment, _ContainerTools(self.engine, self.platform, progress), progress)

    def derive(
        self,
        parent: str,
        below: frozenset[str],
        tag: str,
        wanted: frozenset[str],
        assembly: Assembly,
        thin: bool = False,
    ) -> None:
        """Lays over `parent`, which holds the packages `below`, whatever makes it hold exactly `wanted`."""
        packages = {key: package for key, package in keyed(assembly.lock).items() if key in wanted}
        # Without their listings there is no telling which files the packages below share with others.
        added = {key for key in wanted if key not in below or listing(key) is None}
        with workshop() as shop:
            files = assembly.files([p for key, p in packages.items() if key in added], shop / "env", shop)
            paths = {key: listing(key) or [] for key in wanted | below}
            gone = {path for key in below - wanted for path in paths[key]}
            touched = gone | files.keys()
            if overlapping := {key for key in wanted - added if not touched.isdisjoint(paths[key])}:
                again = [package for key, package in packages.items() if key in added | overlapping]
                files = {p: s for p, s in assembly.files(again, shop / "again", shop).items() if p in touched}
            removed = layers.to_remove(gone, (path for key in wanted for path in paths[key]))
            with assembly.progress.step(f"Storing a layer of {len(files):,} files", quiet=True):
                load = layers.prefers_loading(self.engine, thin)
                layers.stack(self.engine, parent, tag, files, removed, shop, load)


@dataclass
class ImageMixer:
    """Builds each mix on whichever image needs the smallest layer, earlier mixes included."""

    images: Images
    made: list[temporaries.Note] = field(default_factory=list)
    _parents: dict[tuple[str, frozenset[str]], int] = field(default_factory=dict)
    """(base, packages) -> how many mixes deep it is."""

    def start_from(self, lock: Lock, environment: Environment) -> None:
        base = bases.base_tag(self.images.engine, self.images.platform, environment.base, environment.apt)
        if base and self.images.find(lock, environment):
            self._parents[base, frozenset(keyed(lock))] = 0
            if unlisted := [package for key, package in keyed(lock).items() if listing(key) is None]:
                with workshop() as shop:
                    self.images.assembly(lock, environment, Progress()).files(unlisted, shop / "env", shop)

    def build(
        self, lock: Lock, environment: Environment, progress: Progress, patience: float = PATIENCE
    ) -> Place:
        images = self.images
        if place := images.find(lock, environment):
            return place
        base = bases.ensure_base(images.engine, images.platform, environment.base, progress, environment.apt)
        packages = keyed(lock)
        wanted = frozenset(packages)
        options = [held for (on, held), depth in self._parents.items() if on == base and depth < _DEEPEST_MIX]
        below = min(options, key=lambda held: sum(packages[key].size for key in wanted - held), default=None)
        parent = base if below is None else _tag(base, below)
        self.made.append(temporaries.note("image", tag := _tag(base, wanted)))
        _record(tag).unlink(missing_ok=True)
        assembly = replace(images.assembly(lock, environment, progress), patience=patience)
        images.derive(parent, below or frozenset(), tag, wanted, assembly, True)
        self._parents[base, wanted] = 0 if below is None else self._parents[base, below] + 1
        return images.found(lock, environment)
