"""Which packages go in which layer, a layer's archive, and putting it on an image."""

import hashlib
import io
import json
import os
import stat
import tarfile
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from posixpath import dirname, split

from envlag.model.errors import BuildFailed
from envlag.runtimes.contents.assembly import Files
from envlag.runtimes.docker.engine import Engine, raise_errors, tar_stream

_WORTH_SHARING = 5 * 1024**2
_DATE = 1_577_836_800  # any fixed one, so that the same files give the same layer
PREFIX = "/opt/env"

_COMPARES_WHOLE_TREES = ("fuse-overlayfs", "vfs")
"""With these drivers every Dockerfile step reads all the files below it, which takes minutes."""


def shared_stages(own: Mapping[str, int], others: Sequence[Collection[str]]) -> list[frozenset[str]]:
    """The growing sets of packages under an image. `own` maps its packages to their sizes.

    Packages are grouped by the images that hold them. The group that saves most goes lowest, and only
    the images that hold it too can share what comes above it.
    """
    stages: list[frozenset[str]] = []
    below: frozenset[str] = frozenset()
    sharers = [frozenset(other) for other in others if set(other) != own.keys()]
    while sharers:
        rest = own.keys() - below
        groups = {frozenset(i for i, other in enumerate(sharers) if package in other) for package in rest}
        options = [
            (frozenset(rest).intersection(*(sharers[i] for i in group)), group) for group in groups if group
        ]
        worthwhile = [option for option in options if sum(own[key] for key in option[0]) >= _WORTH_SHARING]
        if not worthwhile:
            break
        packages, group = max(
            worthwhile,
            key=lambda option: (len(option[1]), sum(own[key] for key in option[0]), min(option[0])),
        )
        below |= packages
        stages.append(below)
        sharers = [sharers[i] for i in group]
    return [stage for stage in stages if stage != own.keys()]


def to_remove(gone: Iterable[str], staying: Iterable[str]) -> list[str]:
    """The fewest paths whose removal takes all of `gone` and none of `staying`.

    An empty folder left behind would still import, as a namespace package.
    """
    kept = {""}
    for path in staying:
        while path not in kept:
            kept.add(path)
            path = dirname(path)
    removed = set()
    for path in gone:
        if path not in kept:
            while dirname(path) not in kept:
                path = dirname(path)
            removed.add(path)
    return sorted(removed)


@dataclass(frozen=True)
class Symlink:
    target: str


@dataclass(frozen=True)
class Folder:
    mode: int


Entry = str | bytes | Symlink | Folder
"""A file on the host, a file's content, a symbolic link or an empty folder."""


def write_archive(path: Path, entries: Mapping[str, Entry]) -> None:
    """Everything in it is root's and readable by all, whatever the host's user and umask."""
    folders = {""}
    with tarfile.open(path, "w", format=tarfile.GNU_FORMAT) as tar:

        def add(name: str, entry: Entry) -> None:
            if (parent := dirname(name)) not in folders:
                add(parent, Folder(0o755))
            if isinstance(entry, Folder):
                folders.add(name)
            _add(tar, name, entry)

        for name in sorted(entries):
            add(name, entries[name])


def _add(tar: tarfile.TarFile, name: str, entry: Entry) -> None:
    header = tarfile.TarInfo(name)
    header.mtime = _DATE
    if isinstance(entry, str):
        status = os.lstat(entry)
        if stat.S_ISREG(status.st_mode):
            header.size, header.mode = status.st_size, 0o755 if status.st_mode & 0o111 else 0o644
            with open(entry, "rb") as file:
                tar.addfile(header, file)
            return
        entry = Symlink(os.readlink(entry)) if stat.S_ISLNK(status.st_mode) else Folder(0o755)
    if isinstance(entry, bytes):
        header.size = len(entry)
        tar.addfile(header, io.BytesIO(entry))
    elif isinstance(entry, Symlink):
        header.type, header.linkname, header.mode = tarfile.SYMTYPE, entry.target, 0o777
        tar.addfile(header)
    else:
        header.type, header.mode = tarfile.DIRTYPE, entry.mode
        tar.addfile(header)


def prefers_loading(engine: Engine, thin: bool) -> bool:
    """containerd's store accepts no archive that leaves out the layers it already has."""
    if "containerd" in str(engine.info.get("DriverStatus")):
        return False
    return thin or engine.info.get("Driver") in _COMPARES_WHOLE_TREES


def stack(
    engine: Engine, parent: str, tag: str, files: Files, removed: Sequence[str], workshop: Path, load: bool
) -> None:
    """Paths are under the prefix."""
    entries: dict[str, Entry] = {f"{PREFIX[1:]}/{path}": source for path, source in files.items()}
    layer = workshop / "layer.tar"
    if load:
        whiteouts = {"{}/.wh.{}".format(*split(f"{PREFIX[1:]}/{path}")): b"" for path in removed}
        write_archive(layer, {**entries, **whiteouts})
        try:
            return _load(engine, parent, tag, layer)
        except BuildFailed:
            pass  # an engine that takes only whole images; the Dockerfile works on all
    write_archive(layer, entries)
    if not removed:
        return engine.build("layer.Dockerfile", tag, {"layer.tar": layer}, parent)
    listing = "".join(f"{PREFIX}/{path}\n" for path in removed).encode()
    return engine.build("mix.Dockerfile", tag, {"layer.tar": layer, "removed": listing}, parent)


def _load(engine: Engine, parent: str, tag: str, layer: Path) -> None:
    below = engine.image(parent)
    if below is None:
        raise BuildFailed(f"The image {parent} was removed during the build.")
    with layer.open("rb") as file:
        layers = [*below["RootFS"]["Layers"], f"sha256:{hashlib.file_digest(file, 'sha256').hexdigest()}"]
    created = datetime.now(UTC).isoformat()
    config = {
        "architecture": below["Architecture"],
        "os": below["Os"],
        "created": created,
        "config": below["Config"] | {"Image": ""},
        "rootfs": {"type": "layers", "diff_ids": layers},
        "history": [{"created": created, "created_by": "envlag"} for _ in layers],
    }
    # The engine opens only the files of layers that it lacks.
    names = [f"present-{number}.tar" for number in range(len(layers) - 1)] + ["layer.tar"]
    manifest = [{"Config": "config.json", "RepoTags": [tag], "Layers": names}]
    archive = {"manifest.json": json.dumps(manifest).encode(), "config.json": json.dumps(config).encode()}
    with engine.talking():
        raise_errors(engine.api.load_image(tar_stream({**archive, "layer.tar": layer})))
