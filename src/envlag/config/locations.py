"""Values that point at something on the host: images, interpreters, Dockerfiles and mounts."""

import os
import posixpath
import re
import shutil
from pathlib import Path
from urllib.parse import urlsplit

from envlag.config.keys import WrongValue, read_value
from envlag.model.environment import Existing
from envlag.text.nodes import YamlNode, shown

_IMAGE = re.compile(
    r"(?:[A-Za-z0-9.-]+(?::\d+)?/)?[a-z0-9][a-z0-9._/-]*(?::\w[\w.-]{0,127})?(?:@\w+:[0-9a-f]{32,})?",
    re.ASCII,
)
_FAR = re.compile(r"ssh://(\w[\w.%@+-]*@)?(\w[\w.-]*|\[[\da-fA-F:]+\])(:(?P<port>\d{1,5}))?(/[^?#\n]*)?")


def names_existing(text: str) -> bool:
    return text.startswith(("image:", "python:", "dockerfile:", "ssh:"))


def is_prefix(folder: Path) -> bool:
    """A venv or a conda environment."""
    return any(os.path.exists(folder / mark) for mark in ("pyvenv.cfg", "conda-meta"))


def refuse_bare_interpreter(node: YamlNode, text: str) -> None:
    """Read as a file, it would be refused for its size or its content, which hides what is missing."""
    if re.fullmatch(r"python[0-9.]*", os.path.basename(text)):
        path = node.path(text)
        if os.access(path, os.X_OK) if os.path.exists(path) else shutil.which(text):
            raise node.error(f"{text} is not an environment file", f"For that Python, write `python:{text}`.")


def image(text: str) -> str:
    if not _IMAGE.fullmatch(text):
        raise WrongValue("not the name of an image", "Write it in lower case, like ubuntu:22.04.")
    return text


def trial_folder(text: str) -> str:
    if not text.startswith("/") or not posixpath.normpath(text).strip("/"):
        raise WrongValue("not a folder of a trial", "Give an absolute path below /, like /data.")
    return posixpath.normpath(text)


def read_existing(node: YamlNode) -> Existing:
    if isinstance(node.value, dict) and len(node.value) == 1:
        # A space after the colon of `image:TAG` makes it a mapping.
        ((key, value),) = node.value.items()
        node = node.part(f"{key}:{value.text()}")
    text = node.text()
    kind, _, name = text.partition(":")
    if not names_existing(text) or not name.strip():
        raise node.error(
            f"{shown(text)} names no image and no interpreter",
            "Write `image:TAG` or `python:PATH`, or else `dockerfile:PATH`.",
        )
    if kind == "image" and name.strip().endswith(".sif"):
        return Existing(kind="image", name=str(node.path(name.strip())))
    if kind == "image":
        return Existing(kind="image", name=read_value(image, node.part(name)))
    if kind == "ssh":
        return Existing(kind="ssh", name=read_value(_far, node.part(text)).removeprefix("ssh:"))
    if kind == "dockerfile":
        path = node.path(name.strip())
        if not os.path.isfile(file := path / "Dockerfile" if os.path.isdir(path) else path):
            raise node.error(f"there is no file {file}", "Name a Dockerfile, or a folder that holds one.")
        return Existing(kind="dockerfile", name=str(path))
    return Existing(kind="python", name=str(_interpreter(node, name.strip())))


def _far(text: str) -> str:
    if not (address := _FAR.fullmatch(text)) or not 0 < int(address["port"] or 22) < 65536:
        raise WrongValue(
            "not the address of an interpreter on another host",
            "Write ssh://[USER@]HOST[:PORT]/PATH/TO/python, with no password. /~/ is the home folder.",
        )
    return text


def _interpreter(node: YamlNode, name: str) -> Path:
    on_path = shutil.which(name) if os.sep not in name else None
    path = Path(os.path.abspath(on_path)) if on_path else node.path(name)
    if os.path.isdir(path):
        for inside in ("bin/python", "bin/python3", "python", "python3"):
            if os.path.isfile(path / inside):
                return _executable(node, path / inside)
        raise node.error(f"{path} holds no bin/python", "Name a venv, a conda folder or an interpreter.")
    if os.path.isfile(path):
        return _executable(node, path)
    if re.match(r"\d\.\d", name):
        raise node.error(
            f"there is no interpreter named {shown(name)}",
            f"For the Docker image, write `image:python:{name}`."
            " To have envlag install a version, put it under `python:` in an environment file.",
        )
    where = f"at {path}" if os.sep in name else f"named {shown(name)}, on PATH or in {node.folder}"
    raise node.error(f"there is no interpreter {where}", "Name a venv, a conda folder or an interpreter.")


def _executable(node: YamlNode, path: Path) -> Path:
    if not os.access(path, os.X_OK):
        raise node.error(f"{path} is not executable", "Name an interpreter, such as .venv/bin/python.")
    return path


def existing_name(text: str) -> str:
    """The image's tag, or the name of the venv or the Dockerfile's folder, or else of the file."""
    kind, _, name = text.partition(":")
    if kind == "image":
        return Path(name.strip()).stem if name.strip().endswith(".sif") else name.strip()
    if kind == "ssh":
        return urlsplit(text).hostname or kind if _FAR.fullmatch(text) else kind
    path = Path(os.path.abspath(os.path.expanduser(name.strip())))
    if kind == "dockerfile":
        return (path.parent.name if path.name == "Dockerfile" else path.name) or kind
    home = path.parent.parent
    if os.sep in name and path.parent.name == "bin" and home.name not in ("", "usr", "local"):
        return home.name
    return path.name or kind


def read_mounts(node: YamlNode) -> dict[str, str]:
    mounts: dict[str, str] = {}
    targets: set[str] = set()
    for source, value in _mount_pairs(node):
        host = str(value.path(source))
        if not source or not os.path.exists(host):
            raise value.key_error(
                f"there is nothing to mount at {host if source else 'an empty path'}",
                "Correct the path. It is relative to this file.",
            )
        typed = value.text().removesuffix(":ro")
        target = "/" + posixpath.normpath(typed).lstrip("/")
        if not typed.startswith("/") or target == "/" or ":" in typed:
            raise value.error(
                f"{shown(typed)} cannot be the target of a mount",
                "Give an absolute path below /, like /data. Mounts are always read-only.",
            )
        if host in mounts or target in targets:
            raise value.error(f"{host if host in mounts else target} is in two mounts", "Keep one of them.")
        mounts[host] = target
        targets.add(target)
    return mounts


def _mount_pairs(node: YamlNode) -> list[tuple[str, YamlNode]]:
    pairs: list[tuple[str, YamlNode]] = []
    for item in node.filled():
        if isinstance(item.value, str) and ":" in item.value:  # as Docker spells it
            source, _, target = item.value.partition(":")
            pairs.append((source.strip(), item.part(target)))
        else:
            pairs += item.mapping("mounts: {./data: /data}").items()
    return pairs
