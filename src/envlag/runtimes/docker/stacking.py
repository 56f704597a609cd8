"""Puts one layer of files on an image, through a Dockerfile or straight into the engine's store."""

import hashlib
import json
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path
from posixpath import split

from envlag.model.errors import BuildFailed
from envlag.runtimes.contents.assembly import Files
from envlag.runtimes.docker.engine import Engine, raise_errors, tar_stream
from envlag.runtimes.docker.layers import Entry, write_archive

PREFIX = "/opt/env"

_COMPARES_WHOLE_TREES = ("fuse-overlayfs", "vfs")
"""With these drivers every Dockerfile step reads all the files below it, which takes minutes."""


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
