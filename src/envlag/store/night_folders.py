"""A night's folder among the results: its plan, each cell's runs and outcome, and its record."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from envlag.model.errors import BadInput
from envlag.model.night import Night
from envlag.model.nightly import CellOutcome, NightPlan
from envlag.store import baselines, formats, nights
from envlag.store.runs import RunFolder, folder_stem, new_folder, results_folder, without_credentials

PLAN = "nightly.json"


def all_nights() -> list["NightFolder"]:
    """Oldest first."""
    plans = sorted(results_folder().glob(f"*/{PLAN}"), key=_written)
    return [NightFolder(path.parent) for path in plans]


def _written(path: Path) -> float:
    try:
        return path.stat().st_mtime
    except FileNotFoundError:  # another nightly's retention has just removed it
        return 0


class InUse(BadInput):
    """Another process is at work in a night's folder."""


@dataclass(frozen=True)
class NightFolder:
    path: Path

    @staticmethod
    def create(plan: NightPlan) -> "NightFolder":
        folder = NightFolder(new_folder(plan.started, "nightly"))
        stored = plan.but(matrix=without_credentials(plan.matrix))
        nights.write(folder.path / PLAN, stored.model_dump_json(indent=1), private=True)
        return folder

    @staticmethod
    def find(text: str) -> "NightFolder | None":
        path = Path(text).expanduser()
        places = (path, results_folder() / path, *([path.parent] if os.path.isfile(path) else []))
        return next((NightFolder(place.absolute()) for place in places if os.path.isfile(place / PLAN)), None)

    @contextmanager
    def held(self) -> Iterator[None]:
        try:
            turn = FileLock(self.path / ".turn").acquire(timeout=0)
        except Timeout:
            raise InUse(f"Another nightly is at work in {self.path}.", "Wait for it to end.") from None
        except OSError as error:
            raise BadInput(f"Cannot write in {self.path}: {error.strerror}.") from error
        with turn:
            yield

    def is_held(self) -> bool:
        with suppress(BadInput), self.held():
            return False
        return True

    def plan(self) -> NightPlan:
        return formats.read(NightPlan, self.path / PLAN)

    def has_its_name(self, plan: NightPlan) -> bool:
        """One that was copied or renamed is the user's."""
        return bool(re.fullmatch(rf"{folder_stem(plan.started, 'nightly')}(-\d+)?", self.path.name))

    def cell(self, name: str) -> Path:
        return self.path / baselines.cell_folder(name)

    def outcome(self, cell: str) -> CellOutcome | None:
        file = self.cell(cell) / "outcome.json"
        return formats.read(CellOutcome, file) if file.exists() else None

    def write_outcome(self, outcome: CellOutcome) -> None:
        text = outcome.but(
            tonight=outcome.tonight and baselines.storable(outcome.tonight),
            known=[known.but(slow=baselines.storable(known.slow)) for known in outcome.known],
        ).model_dump_json()
        nights.write(self.cell(outcome.record.cell) / "outcome.json", text, private=True)

    def night(self) -> Night:
        return nights.read_night(self.path / "night.json")

    def write_night(self, night: Night) -> None:
        self.write_text("night.json", night.model_dump_json(indent=1) + "\n")

    def write_text(self, name: str, text: str) -> Path:
        return RunFolder(self.path).write_text(name, text)
