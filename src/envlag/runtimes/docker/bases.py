"""The image under an environment: by default a small one made from conda-forge, which needs no registry."""

import os
import re
import struct
from collections.abc import Sequence
from pathlib import Path

from envlag.locking import conda_packages
from envlag.locking.locks import solve_conda
from envlag.model.errors import BuildFailed
from envlag.model.frozen import digest
from envlag.model.lock import CondaPackage
from envlag.model.progress import Advance, Progress
from envlag.runtimes.contents.workshop import workshop
from envlag.runtimes.docker.engine import LABEL, REPOSITORY, Engine
from envlag.runtimes.docker.layers import PREFIX, Entry, Folder, Symlink, load, write_archive
from envlag.store import bundled, cache

_FORMAT = 2
_GLIBC = "2.34"
_PREFIX = "opt/base"
LOCKS = bundled.IMAGES / "base.locks"

_FROM_SYSROOT = re.compile(
    r"[^/]+/sysroot/(?:usr/)?(?:"
    r"(?P<library>lib64/(?:[^/]+\.so[.\d]*|gconv/.+|locale/C\.utf8/.+))"
    r"|s?bin/(?P<program>ldconfig|ldd|getconf|getent|iconv|locale))"
)
_WHEELS_EXPECT = re.compile(
    r"lib/(lib(?:stdc\+\+|gcc_s|gomp|z|atomic|GL|X11|Xext|Xrender|ICE|SM|glib-2.0|gobject-2.0|gthread-2.0"
    r"|GLX|GLdispatch|xcb|Xau|Xdmcp|uuid|ffi|iconv|pcre2-8)\.so\.\d+)"
)
"""What a manylinux wheel may take from the system, and on the second line what those need."""
_ARCHITECTURES = {"linux-64": ("amd64", 0x303), "linux-aarch64": ("arm64", 0xA03)}
"""As an engine names it, and as the linker's cache marks a library for it."""
_CONFIG = {"Env": [f"PATH={PREFIX}/bin:/usr/bin", "LANG=C.UTF-8"], "Labels": {LABEL: "1"}, "Cmd": ["bash"]}
_SKELETON: dict[str, Entry] = {
    "bin": Symlink("usr/bin"),
    "sbin": Symlink("usr/bin"),
    "lib": Symlink("usr/lib64"),
    "lib64": Symlink("usr/lib64"),
    "usr/lib": Symlink("lib64"),
    "usr/bin/sh": Symlink("bash"),
    "usr/share/zoneinfo": Symlink(f"/{_PREFIX}/share/zoneinfo"),
    "tmp": Folder(0o1777),
    "var/tmp": Folder(0o1777),
    "root": Folder(0o700),
    "etc/passwd": b"root:x:0:0::/root:/bin/bash\n",
    "etc/group": b"root:x:0:\n",
    "etc/nsswitch.conf": b"passwd: files\ngroup: files\nhosts: files dns\n",
}


def specs(platform: str) -> list[str]:
    tools = ["bash", "coreutils", "grep", "sed"]
    graphics = ["libgl", "libglib", "xorg-libsm", "xorg-libxext", "xorg-libxrender"]
    return [f"sysroot_{platform}={_GLIBC}", "libstdcxx", "libgcc", "libzlib", *graphics, *tools]


def packages(platform: str) -> tuple[CondaPackage, ...]:
    return solve_conda(specs(platform), platform, glibc=_GLIBC, beside=LOCKS)


def default_name(platform: str) -> str:
    return f"base-{digest(_FORMAT, [package.identity for package in packages(platform)])}"


def base_tag(engine: Engine, platform: str, asked: str | None, apt: Sequence[str] = ()) -> str | None:
    """None for a base that has yet to be pulled."""
    if asked is None:
        return f"{REPOSITORY}:{default_name(platform)}"
    recipe = (bundled.IMAGES / "given-base.Dockerfile").read_text()
    image = engine.image(asked)
    return (image and f"{REPOSITORY}:base-{digest(recipe, image['Id'], *apt)}") or None


def ensure_base(
    engine: Engine, platform: str, asked: str | None, progress: Progress, apt: Sequence[str] = ()
) -> str:
    if asked and not engine.image(asked):
        with progress.step(f"Pulling {asked}"):
            engine.pull(asked)
    tag = base_tag(engine, platform, asked, apt)
    assert tag
    with cache.exclusive("base-image"):
        if not engine.image(tag):
            with progress.step(f"Installing {', '.join(apt)}", quiet=not apt):
                asked = asked and with_packages(engine, asked, apt)
            _build(engine, platform, asked, tag, progress)
    return tag


def with_packages(engine: Engine, image: str, apt: Sequence[str]) -> str:
    """The image with these Debian packages, from its own sources and over this host's network."""
    if not apt or not (found := engine.image(image)):
        return image
    if not engine.image(tag := f"{REPOSITORY}:apt-{digest(found['Id'], apt)}"):
        arguments = {"PACKAGES": " ".join(apt), "OWNER": (found.get("Config") or {}).get("User") or "root"}
        proxies = {
            name: os.environ[name] for name in ("http_proxy", "https_proxy", "no_proxy") if name in os.environ
        }
        try:
            engine.build("apt.Dockerfile", tag, {}, found["Id"], arguments | proxies)
        except BuildFailed as error:
            raise BuildFailed(
                f"`apt` could not install {', '.join(apt)} in {image}. {error.what}",
                "Check the names, and that the image has apt and can reach its sources.",
            ) from error
    return tag


def _build(engine: Engine, platform: str, asked: str | None, tag: str, progress: Progress) -> None:
    with progress.step("Building the base image") as advance, workshop() as shop:
        if asked:
            _check_architecture(engine, platform, asked)
            engine.build("given-base.Dockerfile", tag, {}, asked)
            return
        nothing = {"Architecture": _ARCHITECTURES[platform][0], "Os": "linux", "RootFS": {"Layers": []}}
        load(engine, nothing | {"Config": _CONFIG}, tag, default_archive(platform, shop, advance))


def _check_architecture(engine: Engine, platform: str, asked: str) -> None:
    image = engine.image(asked)
    if image and image["Architecture"] != (own := _ARCHITECTURES[platform][0]):
        raise BuildFailed(
            f"The base {asked} is for {image['Architecture']}, and {engine.name} runs {own}.",
            f"Pull it with `--platform linux/{own}`, or leave out `base`.",
        )


def default_archive(platform: str, shop: Path, advance: Advance) -> Path:
    (folder := shop / "base").mkdir()
    installed = conda_packages.install(
        packages(platform),
        folder,
        prefix=f"/{_PREFIX}",
        platform=platform,
        channels=("conda-forge",),
        progress=advance,
    )
    root = _root(folder, sorted(path for paths in installed.values() for path in paths))
    libraries = [name[10:] for name in root if re.fullmatch(r"usr/lib64/(lib|ld-)[^/]+\.so\.\d+", name)]
    write_archive(shop / "root.tar", root | {"etc/ld.so.cache": _linker_cache(libraries, platform)})
    return shop / "root.tar"


def _linker_cache(libraries: list[str], platform: str) -> bytes:
    """What `ldconfig` would write, which cannot run on every host. ctypes and Triton ask it for libraries."""

    def order(name: str) -> list[tuple[bool, int]]:
        return [
            (part.isdigit(), int(part) if part.isdigit() else ord(part))
            for part in re.findall(r"\d+|.", name)
        ]

    header, entry = struct.Struct("<20sIIB19x"), struct.Struct("<III12x")
    entries, paths = b"", b""
    for name in sorted(libraries, key=order, reverse=True):
        at = header.size + entry.size * len(libraries) + len(paths)
        entries += entry.pack(_ARCHITECTURES[platform][1], at + len("/lib64/"), at)
        paths += f"/lib64/{name}\0".encode()
    return header.pack(b"glibc-ld.so.cache1.1", len(libraries), len(paths), 2) + entries + paths


def _root(folder: Path, paths: list[str]) -> dict[str, Entry]:
    entries: dict[str, Entry] = {}
    for path in paths:
        source = folder / path
        if match := _FROM_SYSROOT.fullmatch(path):
            name = f"usr/{match['library']}" if match["library"] else f"usr/bin/{match['program']}"
            # The sysroot's own links cross between folders that are one and the same here.
            if source.is_file() and not (
                name.count("/") == 2 and name.endswith(".so") and source.is_symlink()
            ):
                entries.setdefault(name, str(source.resolve()))
        elif path.startswith(("bin/", "lib/", "share/zoneinfo/")) and not path.endswith(".a"):
            entries[f"{_PREFIX}/{path}"] = str(source)
            if path.startswith("bin/"):
                entries[f"usr/{path}"] = Symlink(f"/{_PREFIX}/{path}")
            elif match := _WHEELS_EXPECT.fullmatch(path):
                entries[f"usr/lib64/{match[1]}"] = Symlink(f"/{_PREFIX}/{path}")
    return entries | _SKELETON
