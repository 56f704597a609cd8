"""A matrix's accepted locks, and what its last night left. Each is one file, replaced whole."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

from envlag.model.environment import Environment
from envlag.model.errors import BadInput
from envlag.model.frozen import digest
from envlag.model.nightly import Image, Latest, Snapshot
from envlag.store import formats, nights
from envlag.store.nights import State, file_name
from envlag.store.runs import without_logins


def cell_folder(cell: str) -> str:
    """Where a cell's runs are in a night's folder."""
    return f"cells/{file_name(cell)}"


def storable(snapshot: Snapshot) -> Snapshot:
    return snapshot.model_copy(update={"environment": without_logins(snapshot.environment)})


def revived(snapshot: Snapshot, tonight: Environment) -> Snapshot:
    """A stored snapshot with tonight's ways to reach things: mirrors, logins and mounted folders move."""
    then, stripped = snapshot.environment, without_logins(tonight)
    logins = dict(zip(stripped.channels + stripped.pip, tonight.channels + tonight.pip, strict=True))
    reach = {key: tuple(logins.get(text, text) for text in getattr(then, key)) for key in ("channels", "pip")}
    environment = then.model_copy(update=reach | {"indexes": tonight.indexes, "mounts": tonight.mounts})
    return snapshot.model_copy(update={"environment": environment})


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

    def accepted(self, cell: str) -> Snapshot | None:
        return read_snapshot(self._file("accepted", cell))

    def has_accepted(self, cell: str) -> bool:
        return self._file("accepted", cell).exists()

    def accept(self, cell: str, snapshot: Snapshot) -> None:
        write_snapshot(self._file("accepted", cell), snapshot)

    def latest(self, cell: str) -> Latest | None:
        file = self._file("latest", cell)
        return formats.read(Latest, file) if file.exists() else None

    def write_latest(self, cell: str, latest: Latest) -> None:
        known = tuple(each.model_copy(update={"slow": storable(each.slow)}) for each in latest.known)
        locks = {
            "tonight": latest.tonight and storable(latest.tonight),
            "replayed": latest.replayed and storable(latest.replayed),
        }
        latest = latest.model_copy(update={**locks, "known": known})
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
            nights.write(self._image_file(image), image.model_copy(update={"built": True}).model_dump_json())

    def forget_image(self, image: Image) -> None:
        self._image_file(image).unlink(missing_ok=True)

    def _image_file(self, image: Image) -> Path:
        return self._file("images", digest(image.host, image.name))

    def _file(self, kind: str, name: str) -> Path:
        return self.state.path / kind / f"{file_name(name)}.json"
