"""Where `nightly` keeps its state, one folder per matrix, and the nights recorded there."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from envlag.model.errors import BadInput
from envlag.model.frozen import digest
from envlag.model.night import Night
from envlag.store import atomic, formats
from envlag.store.runs import results_folder


def state_root(given: str | None = None) -> Path:
    """`given` is the value of `--state`."""
    return Path(given).expanduser().absolute() if given else results_folder() / "nightly"


def file_name(name: str) -> str:
    """Readable, safe on any file system, and different for different names."""
    plain = re.sub(r"[^A-Za-z0-9=,_-]+", "_", name)[-60:]
    return plain if plain == name else f"{plain}-{digest(name)[:6]}"


@dataclass(frozen=True)
class State:
    path: Path

    @staticmethod
    def of(root: Path, matrix: str) -> "State":
        return State(root / file_name(matrix))

    def night_files(self) -> list[Path]:
        """By day, then by start."""
        return sorted(self.path.glob("nights/[0-9]*.json"))

    def nights(self, damaged: Callable[[BadInput], None] | None = None) -> Iterator[Night]:
        """Oldest first, one in memory at a time. A file that does not open raises, or goes to `damaged`."""
        for file in self.night_files():
            try:
                yield read_night(file)
            except BadInput as error:
                if not damaged:
                    raise
                damaged(error)

    def write_night(self, night: Night) -> Path:
        """A resumed night replaces its own record, and no other."""
        shard = "-{}of{}".format(*night.shard) if night.shard else ""
        file = self.path / "nights" / f"{night.day}-{night.started.timestamp():017.6f}{shard}.json"
        write(file, night.model_dump_json(exclude_defaults=True).replace("{", '{"format":1,', 1))
        return file


def states(root: Path) -> list[State]:
    """Those with a night, by the matrix's name."""
    return [state for path in sorted(root.glob("*/nights")) if (state := State(path.parent)).night_files()]


def read_night(file: Path) -> Night:
    return formats.read(Night, file)


def write(file: Path, text: str, *, durable: bool = False, private: bool = False) -> None:
    try:
        atomic.write_text(file, text + "\n", durable=durable, private=private)
    except OSError as error:
        raise BadInput(
            f"Cannot write {file}: {error.strerror}.", "Make room, or give `--state` a folder of yours."
        ) from error
