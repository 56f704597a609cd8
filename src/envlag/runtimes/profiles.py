"""Finds py-spy, and reads what a profiled launch left."""

import re
import shutil
import sysconfig
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from envlag.guest.profiler import RATE
from envlag.model.survey import Profile
from envlag.runtimes.outcomes import Message, Record

_LINE_NUMBER = re.compile(r":\d+\)$")
_FOLDER = re.compile(r"\((?:[^()]*/(?:site|dist)-packages/|[^()]*/lib/python3[\d.]*/|[^()]*/)")


def profiler() -> Path | None:
    found = shutil.which("py-spy", path=sysconfig.get_path("scripts")) or shutil.which("py-spy")
    return Path(found).resolve() if found else None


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
