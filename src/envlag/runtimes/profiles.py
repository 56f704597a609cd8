"""Finds py-spy, and reads what a profiled launch left."""

import re
import shutil
import sysconfig
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from platform import python_version
from zipfile import ZipFile

from envlag.guest.profiler import RATE
from envlag.locking.platforms import is_host
from envlag.model.environment import Environment
from envlag.model.errors import EnvlagError
from envlag.model.lock import Lock
from envlag.model.survey import Profile
from envlag.runtimes.outcomes import Message, Record
from envlag.store import cache, temporaries

_LINE_NUMBER = re.compile(r":\d+\)$")
_FOLDER = re.compile(r"\((?:[^()]*/(?:site|dist)-packages/|[^()]*/lib/python3[\d.]*/|[^()]*/)")


def profiler(platform: str | None = None) -> Path | None:
    """One that runs on `platform`, which is the host's by default. A Mac's engine needs Linux's."""
    if platform and not is_host(platform):
        with suppress(EnvlagError, PackageNotFoundError):
            return _fetched(version("py-spy"), platform)
        return None
    found = shutil.which("py-spy", path=sysconfig.get_path("scripts")) or shutil.which("py-spy")
    return Path(found).resolve() if found else None


def _fetched(release: str, platform: str) -> Path | None:
    program = cache.folder("profilers") / f"py-spy-{release}-{platform}"
    if program.exists():
        return program
    from envlag.locking import archives, releases

    lock = Lock(platform=platform, python=python_version())  # its wheels are for any Python
    package = releases.release("py-spy", release, lock, Environment())
    if package is None or package.is_source:
        return None
    wheel = archives.fetch([package], Environment(), lambda done: None)[package.identity]
    with ZipFile(wheel) as archive, temporaries.folder(program.parent, ".partial-") as scratch:
        unpacked = Path(archive.extract(f"py_spy-{release}.data/scripts/py-spy", scratch))
        unpacked.chmod(0o755)
        return unpacked.replace(program)


def read(sent: Sequence[Message], record: Record, raw: str, complaint: str) -> Profile:
    samples: Counter[str] = Counter()
    for line in raw.splitlines():
        stack, _, count = line.rpartition(" ")
        # A process's own frame holds its command line, which may have semicolons in it.
        frames = re.sub(r'^(?:process \d+:".*?"(?:;|$))+', "", stack).split(";")
        if count.isdigit() and frames != [""]:
            samples[";".join(map(_frame, frames))] += int(count)
    last_words = next(
        (line for line in complaint.splitlines() if line.startswith("Error") or "denied" in line), ""
    )
    readers: dict[str, tuple[str, ...]] = {}
    for text in sorted({m["name"] for m in sent if m["kind"] == "variable"}):
        name, _, reader = text.rpartition("=")
        readers[name] = (*readers.get(name, ()), reader)
    return Profile(
        modules=tuple(sorted({m["name"] for m in sent if m["kind"] == "module"})),
        variables=readers,
        libraries=tuple(sorted({_shortened(path) for path in record.libraries if ".so" in path})),
        mapped=[path for path in record.libraries if path.isprintable()],
        stacks={stack: count / RATE for stack, count in samples.items()},
        extent=min(1, record.profiler_left_at / record.wall) if record.profiler_left_at else 1,
        missing="" if samples else last_words or ("it took no sample" if complaint else "it cannot run here"),
    )


def _frame(text: str) -> str:
    """`function (package/file.py)`: the same on both sides, whatever the prefix and the line numbers."""
    frame = _FOLDER.sub("(", _LINE_NUMBER.sub(")", text), count=1)
    return re.sub(r"^0x[0-9a-f]+ ", "native ", frame)


def _shortened(path: str) -> str:
    _, inside, rest = path.rpartition("-packages/")
    return rest if inside else Path(path).name
