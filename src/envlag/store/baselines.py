"""A matrix's accepted locks, and what its last night left. Each is one file, replaced whole.

A cell whose name is masked or numbered is known by a salted hash of its values, as `cell-HASH`, so values may
be reordered, added and removed. A new value, such as a rotated token, begins afresh. A file that an earlier
envlag kept under the numbered name moves to the cell whose values it holds.
"""

import hashlib
import re
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from filelock import FileLock

from envlag.model.environment import Environment
from envlag.model.errors import BadInput
from envlag.model.frozen import digest
from envlag.model.matrix import Cell
from envlag.model.nightly import Image, Latest, Renamed, Snapshot
from envlag.model.secrets import MASK, mask_shapes
from envlag.store import formats, nights
from envlag.store.nights import State, file_name
from envlag.store.runs import without_logins

_MOST_NAMESAKES = 1000


def cell_folder(cell: str) -> str:
    """Where a cell's runs are in a night's folder."""
    return f"cells/{file_name(cell)}"


def storable(snapshot: Snapshot) -> Snapshot:
    return snapshot.but(environment=without_logins(snapshot.environment))


def revived(snapshot: Snapshot, tonight: Environment) -> Snapshot:
    """A stored snapshot with tonight's ways to reach things: mirrors, logins and mounted folders move."""
    then, stripped = snapshot.environment, without_logins(tonight)
    logins = dict(zip(stripped.channels + stripped.pip, tonight.channels + tonight.pip, strict=True))
    reach = {key: tuple(logins.get(text, text) for text in getattr(then, key)) for key in ("channels", "pip")}
    given = {key: getattr(tonight, key) for key in ("indexes", "mounts", "pass_env")}
    return snapshot.but(environment=then.but(**reach, **given))


def read_snapshot(file: Path) -> Snapshot | None:
    return formats.read(Snapshot, file) if file.exists() else None


def _may_be_secret(snapshot: Snapshot) -> bool:
    return bool(snapshot.environment.env or snapshot.environment.params)


def write_snapshot(file: Path, snapshot: Snapshot) -> None:
    private = _may_be_secret(snapshot)
    nights.write(file, storable(snapshot).model_dump_json(indent=1), durable=True, private=private)


@dataclass(frozen=True)
class Baselines:
    state: State

    @contextmanager
    def changing(self) -> Iterator[None]:
        """Keeps other nightlies out between a read and the write that depends on it."""
        with ExitStack() as stack:
            try:
                self.state.path.mkdir(parents=True, exist_ok=True)
                stack.enter_context(FileLock(self.state.path / ".turn"))
            except OSError as error:
                raise BadInput(
                    f"Cannot keep the state in {self.state.path}: {error.strerror}.",
                    "Give `--state` a folder of yours.",
                ) from error
            yield

    def key(self, cell: Cell) -> str:
        """What the other methods know a cell by. It is in shared files, so it must not give a secret away."""
        hashed = {
            axis: _slow_hash(text, f"{self.state.path.name} {axis}") for axis, text in _telling(cell).items()
        }
        return f"cell-{digest(hashed)}" if hashed else cell.name

    def adopt(self, cell: Cell) -> None:
        """Early states kept every cell under its name. A file goes to the one whose values it holds."""
        if not (axes := _telling(cell)):
            return
        key, values = self.key(cell), _values(without_logins(cell.environment), axes)
        for kind in ("accepted", "latest"):
            if (target := self._file(kind, key)).exists():
                continue
            present = {file.stem for file in target.parent.glob("*.json")}
            for file, name in (
                {file_name(cell.name): cell.name} | _namesakes(_unnumbered(cell.name))
            ).items():
                if (
                    file in present
                    and (held := self._held(kind, name))
                    and _values(held.environment, axes) == values
                ):
                    if kind == "accepted":
                        nights.write(
                            self._file("renamed", key), Renamed(name=name, key=key).model_dump_json()
                        )
                    self._file(kind, name).rename(target)
                    break

    def earlier_names(self) -> dict[str, str]:
        """Each with its cell's key. They have a file each, so that shards never write the same one."""
        found = (formats.read(Renamed, file) for file in self.state.path.glob("renamed/[!.]*.json"))
        return {each.name: each.key for each in found}

    def _held(self, kind: str, cell: str) -> Snapshot | None:
        with suppress(BadInput):  # a damaged file does not say whose it is
            if kind == "accepted":
                return self.accepted(cell)
            if last := self.latest(cell):
                return last.tonight or last.replayed or next((known.slow for known in last.known), None)
        return None

    def accepted(self, cell: str) -> Snapshot | None:
        return read_snapshot(self._file("accepted", cell))

    def has_accepted(self, cell: str) -> bool:
        return self._file("accepted", cell).exists()

    def accepts_any(self) -> bool:
        return any(self.state.path.glob("accepted/[!.]*.json"))

    def accept(self, cell: str, snapshot: Snapshot) -> None:
        write_snapshot(self._file("accepted", cell), snapshot)

    def latest(self, cell: str) -> Latest | None:
        file = self._file("latest", cell)
        return formats.read(Latest, file) if file.exists() else None

    def write_latest(self, cell: str, latest: Latest) -> None:
        known = tuple(each.but(slow=storable(each.slow)) for each in latest.known)
        locks = {
            "tonight": latest.tonight and storable(latest.tonight),
            "replayed": latest.replayed and storable(latest.replayed),
        }
        latest = latest.but(**locks, known=known)
        private = any(each and _may_be_secret(each) for each in (*locks.values(), *(k.slow for k in known)))
        nights.write(self._file("latest", cell), latest.model_dump_json(), durable=True, private=private)

    def every_accepted(self) -> list[Snapshot]:
        """Those of cells that have left the matrix too, since they may come back."""
        return [formats.read(Snapshot, file) for file in self.state.path.glob("accepted/[!.]*.json")]

    def every_latest(self) -> list[Latest]:
        return [formats.read(Latest, file) for file in self.state.path.glob("latest/[!.]*.json")]

    def images(self) -> list[Image]:
        """Those that nightly built for this state."""
        return [formats.read(Image, file) for file in sorted(self.state.path.glob("images/[!.]*.json"))]

    def note_image(self, image: Image) -> None:
        """One that nightly only found there never becomes its own."""
        if image.built or self._image_file(image).exists():
            nights.write(self._image_file(image), image.but(built=True).model_dump_json())

    def forget_image(self, image: Image) -> None:
        self._image_file(image).unlink(missing_ok=True)

    def _image_file(self, image: Image) -> Path:
        return self._file("images", digest(image.host, image.name))

    def _file(self, kind: str, name: str) -> Path:
        return self.state.path / kind / f"{file_name(name)}.json"


def _unnumbered(name: str) -> str:
    return re.sub(r"-\d+$", "", name)


@cache
def _namesakes(stem: str) -> dict[str, str]:
    """The names that cells with this label may have had, by their file's."""
    names = [stem, *(f"{stem}-{number}" for number in range(1, _MOST_NAMESAKES + 1))]
    return {file_name(name): name for name in names}


def _telling(cell: Cell) -> dict[str, str]:
    """The axes that its name stands for, where the name masks them or numbers the cell by its place."""
    stem = _unnumbered(cell.name)
    end, number = re.split("[,=+]", stem)[-1][-16:], cell.name.removeprefix(stem)
    # `env-2` is the second of two files named env.yaml, unless the number is part of the value.
    numbered = number and any(end in text and end + number not in text for text in cell.axes.values())
    if not numbered and MASK not in stem:
        return {}
    # An axis with one value is not in the name, and changing it is an edit like any other.
    words = set(re.findall(r"\w+", stem))
    return {
        axis: text
        for axis, text in cell.axes.items()
        if ".." in stem
        or mask_shapes(text) != text
        or words & set(re.findall(r"\w+", f"{axis.partition('.')[2] or axis} {text}"))
    }


def _values(environment: Environment, axes: Iterable[str]) -> list[object]:
    """What it has on each of these axes. A replayed night sets the date, and locking fits a paste."""
    whole = environment.model_dump(exclude={"host", "paste"})
    # Stored hashes were made before there were these keys.
    left_out = ("as_of", *(key for key in ("cpu_builds", "pass_env", "apt") if not whole[key]))
    whole["environment"] = {key: value for key, value in whole.items() if key not in left_out}
    return [
        whole[group].get(member) if member else whole[group]
        for group, _, member in (a.partition(".") for a in axes)
    ]


@cache
def _slow_hash(text: str, salt: str) -> str:
    """Too slow to try guesses against."""
    return hashlib.scrypt(repr(text).encode(), salt=repr(salt).encode(), n=2**14, r=8, p=1).hex()
