"""The image under an environment: by default a small one made from conda-forge, which needs no registry."""

import re
from pathlib import Path

from envlag.locking import conda_packages
from envlag.locking.locks import solve_conda
from envlag.model.frozen import digest
from envlag.model.lock import CondaPackage
from envlag.model.progress import Progress
from envlag.runtimes.contents.workshop import workshop
from envlag.runtimes.docker.engine import REPOSITORY, Engine
from envlag.runtimes.docker.layers import Entry, Folder, Symlink, write_archive
from envlag.store import bundled, cache

_FORMAT = 1
_GLIBC = "2.34"
_PREFIX = "opt/base"
LOCKS = bundled.IMAGES / "base.locks"

_FROM_SYSROOT = re.compile(
    r"[^/]+/sysroot/(?:usr/)?(?:"
    r"(?P<library>lib64/(?:[^/]+\.so[.\d]*|gconv/.+|locale/C\.utf8/.+))"
    r"|s?bin/(?P<program>ldconfig|ldd|getconf|getent|iconv|locale))"
)
_WHEELS_EXPECT = re.compile(r"lib/((?:libstdc\+\+|libgcc_s|libgomp|libz|libatomic)\.so\.\d+)")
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
    return [f"sysroot_{platform}={_GLIBC}", "libstdcxx", "libgcc", "libzlib", *tools]


def packages(platform: str) -> tuple[CondaPackage, ...]:
    return solve_conda(specs(platform), platform, glibc=_GLIBC, beside=LOCKS)


def base_tag(engine: Engine, platform: str, asked: str | None) -> str | None:
    """None for a base that has yet to be pulled."""
    recipe = (bundled.IMAGES / ("given-base.Dockerfile" if asked else "base.Dockerfile")).read_text()
    if asked is None:
        return f"{REPOSITORY}:base-{digest(_FORMAT, recipe, [p.identity for p in packages(platform)])}"
    image = engine.image(asked)
    return (image and f"{REPOSITORY}:base-{digest(recipe, image['Id'])}") or None


def ensure_base(engine: Engine, platform: str, asked: str | None, progress: Progress) -> str:
    if asked and not engine.image(asked):
        with progress.step(f"Pulling {asked}"):
            engine.pull(asked)
    tag = base_tag(engine, platform, asked)
    assert tag
    with cache.exclusive("base-image"):
        if not engine.image(tag):
            _build(engine, platform, asked, tag, progress)
    return tag


def _build(engine: Engine, platform: str, asked: str | None, tag: str, progress: Progress) -> None:
    with progress.step("Building the base image") as advance, workshop() as shop:
        if asked:
            engine.build("given-base.Dockerfile", tag, {}, asked)
            return
        (folder := shop / "base").mkdir()
        installed = conda_packages.install(
            packages(platform),
            folder,
            prefix=f"/{_PREFIX}",
            platform=platform,
            channels=("conda-forge",),
            progress=advance,
        )
        paths = sorted(path for paths in installed.values() for path in paths)
        write_archive(shop / "root.tar", _root(folder, paths))
        engine.build("base.Dockerfile", tag, {"root.tar": shop / "root.tar"})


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
