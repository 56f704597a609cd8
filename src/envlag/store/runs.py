"""A run's folder. Each file is written whole as its event happens, so a crash loses one trial at most."""

import fcntl
import itertools
import os
import re
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from envlag.model.environment import Environment
from envlag.model.errors import BadInput
from envlag.model.explanation import TriedMix, TriedMixes
from envlag.model.frozen import Frozen
from envlag.model.host import Host
from envlag.model.lock import Lock
from envlag.model.logins import drop_logins
from envlag.model.matrix import Matrix
from envlag.model.progress import Progress
from envlag.model.run import Plan, Result, Run
from envlag.model.shell import quoted
from envlag.model.survey import Profile
from envlag.model.trial import Trial
from envlag.store import atomic, formats, room

_PRIVATE = ("run.json", "fix.yaml", "advised.yaml", "space.json")
"""They hold variables, parameters and arguments in full, which may be secret."""


def results_folder() -> Path:
    return Path(os.environ.get("ENVLAG_RESULTS") or "results").expanduser().absolute()


@dataclass(frozen=True)
class RunFolder:
    path: Path
    given: Plan | None = None
    """The plan with its logins, which the stored one lacks."""

    @staticmethod
    def create(plan: Plan, host: Host, path: Path | None = None) -> "RunFolder":
        folder = RunFolder(path or new_folder(plan.started, plan.task))
        try:
            folder.begin(plan, host)
        except BaseException:
            shutil.rmtree(folder.path, ignore_errors=True)  # without run.json nothing could open or clean it
            raise
        return folder

    def begin(self, plan: Plan, host: Host) -> None:
        self._write("host.json", host, durable=True)
        stored = plan.but(matrix=without_credentials(plan.matrix))
        self._write("run.json", stored, durable=True)

    @staticmethod
    def open(text: str) -> "RunFolder":
        path = Path(text).expanduser()
        for candidate in (path, results_folder() / path, *([path.parent] if os.path.isfile(path) else [])):
            if os.path.isfile(candidate / "run.json"):
                return RunFolder(candidate.absolute())
        raise BadInput(f"{text} is not a run's folder: it has no run.json.", "`envlag list` shows the runs.")

    @contextmanager
    def held(self, progress: Progress) -> Iterator[None]:
        """Keeps out a second `--resume` that does not share the host's turn."""
        descriptor = os.open(self.path, os.O_RDONLY)
        try:
            with suppress(OSError):  # NFS locks no folders
                try:
                    fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                except BlockingIOError:
                    with progress.step("Waiting for another envlag to finish with this run"):
                        fcntl.flock(descriptor, fcntl.LOCK_EX)
            atomic.remove_partials(self.path)
            yield
        finally:
            os.close(descriptor)

    def plan(self) -> Plan:
        return self.given or formats.read(Plan, self.path / "run.json")

    def host(self) -> Host:
        return formats.read(Host, self.path / "host.json")

    def locks(self, plan: Plan) -> dict[str, Lock]:
        files = {c.name: self.path / _lock_file(n, c.name) for n, c in enumerate(plan.matrix.cells, 1)}
        return {name: formats.read(Lock, file) for name, file in files.items() if file.exists()}

    def trials(self) -> list[Trial]:
        """Those that are whole."""
        return [trial for trial in self._trial_files().values() if trial]

    def _trial_files(self) -> dict[str, Trial | None]:
        files = sorted(self.path.glob("trials/[0-9]*.json"), key=lambda file: (len(file.name), file.name))
        return {f"trials/{file.name}": formats.read_if_whole(Trial, file) for file in files}

    def log(self, trial: Trial) -> str:
        file = self.path / f"trials/{trial.number:04}.log"
        return formats.content_of(file).decode(errors="replace") if file.exists() else ""

    def profile(self, trial: Trial) -> Profile | None:
        return formats.read_if_whole(Profile, self.path / f"profiles/{trial.number:04}.json")

    def mixes(self) -> tuple[TriedMix, ...]:
        file = self.path / "mixes.json"
        return formats.read(TriedMixes, file).mixes if file.exists() else ()

    def result(self) -> Result | None:
        return formats.read_if_whole(Result, self.path / "result.json")

    def load(self, result: Result) -> Run:
        plan, files = RunFolder(self.path).plan(), self._trial_files()
        trials = tuple(trial for trial in files.values() if trial)
        cut_off = (f"{name} is cut off, so it is left out." for name, trial in files.items() if not trial)
        result = result.but(notices=(*result.notices, *cut_off))
        profiled = (trial for trial in trials if trial.purpose == "profile")
        profiles = {trial.cell: profile for trial in profiled if (profile := self.profile(trial))}
        locks = self.locks(plan)
        return Run(plan=plan, host=self.host(), locks=locks, trials=trials, result=result, profiles=profiles)

    def write_lock(self, plan: Plan, cell: str, lock: Lock) -> None:
        position = [each.name for each in plan.matrix.cells].index(cell) + 1
        self._write(_lock_file(position, cell), lock, durable=True)

    def write_trial(self, trial: Trial, log: str, profile: Profile | None = None) -> None:
        self.write_text(f"trials/{trial.number:04}.log", log)
        if profile:
            self._write(f"profiles/{trial.number:04}.json", profile)
        self._write(f"trials/{trial.number:04}.json", trial)

    def write_mixes(self, mixes: Iterable[TriedMix]) -> None:
        self._write("mixes.json", TriedMixes(mixes=tuple(mixes)), durable=True)

    def write_result(self, result: Result) -> None:
        self._write("result.json", result)

    def drop_result(self) -> None:
        """For when more trials are coming, which it would not cover."""
        (self.path / "result.json").unlink(missing_ok=True)

    def write_text(self, name: str, text: str, *, durable: bool = False) -> Path:
        """Files that a resumed run could not do without are `durable`."""
        try:
            atomic.write_text(self.path / name, text, durable=durable, private=name in _PRIVATE)
        except OSError as error:
            raise BadInput(
                f"Cannot write {self.path / name}: {error.strerror}.",
                f"Fix the permissions, then continue with `--resume {quoted(str(self.path))}`.",
            ) from error
        return self.path / name

    def _write(self, name: str, content: Frozen, *, durable: bool = False) -> None:
        self.write_text(name, content.model_dump_json(indent=1) + "\n", durable=durable)


def folder_stem(started: datetime, task: str) -> str:
    return f"{started:%Y-%m-%dT%H%M}-{task}"


def new_folder(started: datetime, task: str) -> Path:
    stem = folder_stem(started, task)
    names = itertools.chain([stem], (f"{stem}-{number}" for number in itertools.count(2)))
    return next(path for name in names if _claim(path := results_folder() / name))


def _claim(path: Path) -> bool:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        if os.path.lexists(path):
            return False
        with suppress(FileExistsError):  # another process may claim it at the same moment
            path.mkdir()
            return True
    except OSError as error:
        if room.is_lack_of_room(error):
            raise room.full(path.parent) from error
        raise BadInput(
            f"Cannot write results in {path.parent}: {error.strerror}.",
            "Set ENVLAG_RESULTS to a folder of yours.",
        ) from error
    return False


def _lock_file(position: int, cell: str) -> str:
    return f"locks/{position}-{re.sub(r'[^A-Za-z0-9.=,-]+', '_', cell)[-60:]}.json"


def without_credentials(matrix: Matrix) -> Matrix:
    cells = (c.but(environment=without_logins(c.environment)) for c in matrix.cells)
    return matrix.but(cells=tuple(cells))


def without_logins(environment: Environment) -> Environment:
    keys = ("indexes", "channels", "pip")
    addresses = {key: tuple(map(drop_logins, getattr(environment, key))) for key in keys}
    return environment.but(**addresses)
