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
from typing import Any

from envlag.model.errors import BuildFailed
from envlag.runtimes.contents.assembly import Files
from envlag.runtimes.docker.engine import LABEL, Engine, tar_stream

_WORTH_SHARING = 5 * 1024**2
_DATE = 1_577_836_800  # any fixed one, so that the same files give the same layer
PREFIX = "/opt/env"
_SIZES = f"{LABEL}.sizes"
"""A label: the bytes of each layer, where all were loaded uncompressed, and so are kept by their digests."""
_OCI = "application/vnd.oci.image"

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


def _takes_oci(engine: Engine) -> bool:
    """In Docker's own format, these refuse an archive that leaves out the layers they already have."""
    return engine.is_podman or "containerd" in str(engine.info.get("DriverStatus"))


def prefers_loading(engine: Engine, thin: bool) -> bool:
    return thin or _takes_oci(engine) or engine.info.get("Driver") in _COMPARES_WHOLE_TREES


def stack(
    engine: Engine, parent: str, tag: str, files: Files, removed: Sequence[str], workshop: Path, loaded: bool
) -> None:
    """Paths are under the prefix."""
    entries: dict[str, Entry] = {f"{PREFIX[1:]}/{path}": source for path, source in files.items()}
    layer = workshop / "layer.tar"
    if (below := engine.image(parent)) is None:
        raise BuildFailed(f"The image {parent} was removed during the build.")
    if loaded and (_sizes(below) is not None or not _takes_oci(engine)):
        whiteouts = {"{}/.wh.{}".format(*split(f"{PREFIX[1:]}/{path}")): b"" for path in removed}
        write_archive(layer, {**entries, **whiteouts})
        try:
            return load(engine, below, tag, layer)
        except BuildFailed:
            pass  # an engine that takes only whole images; the Dockerfile works on all
    write_archive(layer, entries)
    if not removed:
        return engine.build("layer.Dockerfile", tag, {"layer.tar": layer}, parent)
    listing = "".join(f"{PREFIX}/{path}\n" for path in removed).encode()
    return engine.build("mix.Dockerfile", tag, {"layer.tar": layer, "removed": listing}, parent)


def _sizes(image: Mapping[str, Any]) -> list[int] | None:
    sizes = (image["Config"].get("Labels") or {}).get(_SIZES, "").split()
    return list(map(int, sizes)) if len(sizes) == len(image["RootFS"]["Layers"]) else None


def load(engine: Engine, below: Mapping[str, Any], tag: str, layer: Path) -> None:
    """Adds one layer with no builder. `below` is an image, as the engine describes it."""
    with layer.open("rb") as file:
        layers = [*below["RootFS"]["Layers"], f"sha256:{hashlib.file_digest(file, 'sha256').hexdigest()}"]
    sizes = [] if (known := _sizes(below)) is None else [*known, layer.stat().st_size]
    labels = (below["Config"].get("Labels") or {}) | {_SIZES: " ".join(map(str, sizes))}
    created = datetime.now(UTC).isoformat()
    archive: dict[str, Path | bytes] = {_blob(layers[-1]): layer}

    def add(kind: str, content: dict[str, Any]) -> dict[str, Any]:
        data = json.dumps(content).encode()
        archive[_blob(name := f"sha256:{hashlib.sha256(data).hexdigest()}")] = data
        return {"mediaType": f"{_OCI}.{kind}.v1+json", "digest": name, "size": len(data)}

    config = add(
        "config",
        {
            "architecture": below["Architecture"],
            "os": below["Os"],
            "created": created,
            "config": below["Config"] | {"Image": "", "Labels": labels},
            "rootfs": {"type": "layers", "diff_ids": layers},
            "history": [{"created": created, "created_by": "envlag"} for _ in layers],
        },
    )
    # In either format, the engine opens only the files of layers that it lacks.
    if _takes_oci(engine):
        blobs = [
            {"mediaType": f"{_OCI}.layer.v1.tar", "digest": name, "size": size}
            for name, size in zip(layers, sizes, strict=True)
        ]
        body = {
            "schemaVersion": 2,
            "mediaType": f"{_OCI}.manifest.v1+json",
            "config": config,
            "layers": blobs,
        }
        manifest = add("manifest", body)
        archive["index.json"] = json.dumps({"schemaVersion": 2, "manifests": [manifest]}).encode()
        archive["oci-layout"] = b'{"imageLayoutVersion": "1.0.0"}'
    else:
        listed = {"Config": _blob(config["digest"]), "RepoTags": [tag], "Layers": list(map(_blob, layers))}
        archive["manifest.json"] = json.dumps([listed]).encode()
    with engine.talking():
        engine.raise_errors(engine.api.load_image(tar_stream(archive)))
        if _takes_oci(engine):
            engine.api.tag((config if engine.is_podman else manifest)["digest"], *tag.rsplit(":", 1))


def _blob(name: str) -> str:
    return f"blobs/{name.replace(':', '/')}"
