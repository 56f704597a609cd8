"""envlag, hyperfine, asv and pyperf, each asked with its default settings whether two amounts of work
differ, and the first three which commit made a script slow.

All launch the same script with the same interpreter, on the host. Each answer allows a margin of 10%,
which envlag and asv apply by default.
"""

import json
import math
import os
import re
import shlex
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import date
from pathlib import Path
from random import Random
from statistics import fmean, stdev
from typing import NamedTuple

from benchmarks.program import envlag
from envlag.measure.preparation import Preparation
from envlag.model.environment import Environment
from envlag.model.matrix import Cell, Matrix
from envlag.model.progress import Progress
from envlag.runtimes.choice import Runtimes

_TOOLS = Environment(python="3.11", as_of=date(2026, 12, 20), conda=("hyperfine",), pip=("asv", "pyperf"))
_MARGIN = 1.1

_ASV_SETTINGS = {
    "version": 1,
    "project": "loop",
    "repo": ".",
    "branches": ["main"],
    "environment_type": "virtualenv",
    "build_command": [],
    "install_command": [],
    "uninstall_command": [],
}
_ASV_BENCHMARK = """\
import json, os, subprocess

def time_loop():
    job = json.loads(os.environ["JOB"])
    with open(job["tally"], "a") as tally:
        tally.write(".")
    subprocess.run(job["command"], env={"LOOPS": job[os.environ["ASV_COMMIT"]]}, check=True)
"""
_ASV_AT_A_COMMIT = """\
import os, subprocess

def time_work():
    with open(os.environ["TALLY"], "a") as tally:
        tally.write(".")
    subprocess.run([os.environ["PYTHON"], os.environ["ASV_ENV_DIR"] + "/project/work.py"], check=True)
"""


class Judged(NamedTuple):
    word: str
    """`slower` or `faster`. Anything else claims no difference."""
    launches: int
    """Warm-ups included."""
    seconds: float


Judge = Callable[[int, int], Judged]
Finder = Callable[[Path, Sequence[str]], tuple[str | None, int]]
"""Given a repository with a `work.py` and its commits: the first slow one, and how many launches it took."""


class Judges:
    def __init__(self, folder: Path) -> None:
        self._folder, self._python = folder, _install_tools()
        self._hyperfine = self._python.with_name("hyperfine")
        self._script = str(Path(__file__).parent / "workloads/loop/main.py")
        self._commits = self._make_asv_project()
        self.all: dict[str, Judge] = {
            "envlag": self.envlag,
            _output(self._hyperfine, "--version"): self.hyperfine,
            _output(self._python, "-m", "asv", "--version"): self.asv,
            f"pyperf {_output(self._python, '-c', 'import pyperf; print(pyperf.__version__)')}": self.pyperf,
        }
        self.finders: dict[str, Finder] = {
            "envlag": self._why,
            "git bisect run, with hyperfine": self._bisect,
            "asv find": self._asv_find,
        }
        # The first use makes asv's environment, and is not what a verdict costs.
        self.asv(0, 0, "--quick")

    def loops_for(self, seconds: float) -> Callable[[float], int]:
        """The loops that make a launch take some multiple of `seconds`, Python's start included."""
        many = 3_000_000
        start, whole = (min(self._seconds(loops) for _ in range(10)) for loops in (0, many))
        return lambda times: round((times * seconds - start) / (whole - start) * many)

    def in_turns(self, baseline: int, candidate: int, tries: int, random: Random) -> dict[str, list[Judged]]:
        """In shuffled order, so that a slow spell of the host is no one tool's."""
        found: dict[str, list[Judged]] = {name: [] for name in self.all}
        for _ in range(tries):
            for name in random.sample(list(found), len(found)):
                found[name].append(self.all[name](baseline, candidate))
        return found

    def envlag(self, baseline: int, candidate: int) -> Judged:
        flags = []
        for side, loops in {"baseline": baseline, "candidate": candidate}.items():
            file = self._folder / f"{side}.yaml"
            file.write_text(json.dumps({"existing": f"python:{self._python}", "env": {"LOOPS": str(loops)}}))
            flags += [f"--{side}", str(file)]
        done = envlag("compare", *flags, "--scenario", self._script, results=self._folder / "results")
        return Judged(done.answer["verdict"], done.answer["launches"], done.seconds)

    def hyperfine_times(self, baseline: int, candidate: int, *flags: str) -> list[list[float]]:
        export, command = self._folder / "hyperfine.json", shlex.join([str(self._python), self._script])
        commands = (f"LOOPS={loops} {command}" for loops in (baseline, candidate))
        _output(self._hyperfine, "--export-json", export, *flags, *commands)
        return [side["times"] for side in json.loads(export.read_text())["results"]]

    def hyperfine(self, baseline: int, candidate: int) -> Judged:
        """It gives a ratio and its standard deviation, and leaves the verdict to the reader."""
        start, sides = time.monotonic(), self.hyperfine_times(baseline, candidate)
        seconds, (fast, slow) = time.monotonic() - start, sorted(sides, key=fmean)
        ratio = fmean(slow) / fmean(fast)
        deviation = ratio * math.hypot(*(stdev(side) / fmean(side) for side in sides))
        differs = ratio - deviation > 1 and ratio > _MARGIN
        word = ("slower" if slow is sides[1] else "faster") if differs else "no difference"
        return Judged(word, sum(map(len, sides)), seconds)

    def asv(self, baseline: int, candidate: int, *flags: str) -> Judged:
        """It compares commits, so each side is an empty commit that stands for an amount of work."""
        tally = self._folder / "tally"
        tally.write_text("")
        job = {"command": [str(self._python), self._script], "tally": str(tally)}
        job |= dict(zip(self._commits, map(str, (baseline, candidate)), strict=True))
        start = time.monotonic()
        done = self._run_asv("continuous", *flags, *self._commits, JOB=json.dumps(job))
        seconds = time.monotonic() - start
        words = {"DECREASED": "slower", "INCREASED": "faster", "NOT SIGNIFICANTLY CHANGED": "no difference"}
        word = next((word for said, word in words.items() if said in done.stdout), None)
        if word is None:
            raise SystemExit(f"asv gave no verdict:\n{done.stdout}{done.stderr}")
        return Judged(word, len(tally.read_text()), seconds)

    def pyperf(self, baseline: int, candidate: int) -> Judged:
        pyperf = self._python, "-m", "pyperf"
        start, files = time.monotonic(), [self._folder / f"{side}.json" for side in ("before", "after")]
        for file, loops in zip(files, (baseline, candidate), strict=True):
            file.unlink(missing_ok=True)
            _output(*pyperf, "command", "--output", file, "env", f"LOOPS={loops}", self._python, self._script)
        said = _output(*pyperf, "compare_to", "--group-by-speed", "--min-speed=10", *files)
        seconds = time.monotonic() - start
        word = next((word for word in ("slower", "faster") if f"{word.title()} (1)" in said), "no difference")
        runs = (run for file in files for run in json.loads(file.read_text())["benchmarks"][0]["runs"])
        return Judged(word, sum(len(run.get("values", [])) + len(run["warmups"]) for run in runs), seconds)

    def _why(self, repository: Path, commits: Sequence[str]) -> tuple[str | None, int]:
        words = f"--fast=git:{commits[0]}", f"--slow=git:{commits[-1]}", f"--env=python:{self._python}"
        done = envlag("why", *words, "--scenario=work.py", results=self._folder / "results", cwd=repository)
        exact = (cause["first_slow"] for cause in done.answer["causes"] if cause["exact"])
        return next(exact, None), done.answer["launches"]

    def _bisect(self, repository: Path, commits: Sequence[str]) -> tuple[str | None, int]:
        """A commit is bad where its mean is nearer to the last one's than to the first one's."""
        git, export, tally = (
            ("git", "-C", repository),
            self._folder / "hyperfine.json",
            self._folder / "tally",
        )
        timing = shlex.join(map(str, [self._hyperfine, "--export-json", export, f"{self._python} work.py"]))
        timing += f" --prepare {shlex.quote(f'printf . >>{tally}')}"
        mean, ends = f"json.load(open({str(export)!r}))['results'][0]['mean']", []
        tally.write_text("")
        for commit in (commits[0], commits[-1]):
            _output(*git, "checkout", commit)
            subprocess.run(timing, shell=True, cwd=repository, check=True, capture_output=True)
            ends.append(json.loads(export.read_text())["results"][0]["mean"])
        judging = shlex.join([str(self._python), "-c", f"import json; exit({mean} > {fmean(ends)})"])
        _output(*git, "bisect", "start", commits[-1], commits[0])
        step = f"{timing} || exit 125; {judging}"
        said = subprocess.run(
            [*git, "bisect", "run", "sh", "-c", step], capture_output=True, text=True
        ).stdout
        _output(*git, "bisect", "reset", "main")
        found = re.search(r"(\w{40}) is the first bad commit", said)
        return found and found[1], len(tally.read_text())

    def _asv_find(self, repository: Path, commits: Sequence[str]) -> tuple[str | None, int]:
        tally, project = self._folder / "tally", self._folder / f"asv-{repository.name}"
        (project / "benchmarks").mkdir(parents=True)
        (project / "benchmarks/__init__.py").write_text(_ASV_AT_A_COMMIT)
        (settings := project / "asv.conf.json").write_text(
            json.dumps(_ASV_SETTINGS | {"repo": str(repository)})
        )
        tally.write_text("")
        words = "find", f"--config={settings}", f"{commits[0]}..{commits[-1]}", "time_work"
        done = self._run_asv(*words, TALLY=str(tally), PYTHON=str(self._python))
        if not tally.read_text():
            raise SystemExit(f"asv launched nothing:\n{done.stdout}{done.stderr}")
        found = re.search(r"Greatest regression found: (\w+)", done.stdout)
        return found and next(each for each in commits if each.startswith(found[1])), len(tally.read_text())

    def _run_asv(self, *words: str, **variables: str) -> subprocess.CompletedProcess[str]:
        project = self._folder / "asv"
        # It keeps its description of the machine in the home folder, where pip's settings are too.
        pip = {"XDG_CONFIG_HOME": os.environ.get("XDG_CONFIG_HOME", str(Path.home() / ".config"))}
        return subprocess.run(
            [self._python, "-m", "asv", *words],
            cwd=project,
            env=os.environ | pip | variables | {"HOME": str(project)},
            capture_output=True,
            text=True,
        )

    def _make_asv_project(self) -> list[str]:
        project = self._folder / "asv"
        (project / "benchmarks").mkdir(parents=True)
        (project / "benchmarks/__init__.py").write_text(_ASV_BENCHMARK)
        (project / "asv.conf.json").write_text(json.dumps(_ASV_SETTINGS))
        git = ("git", "-C", project, "-c", "user.name=envlag", "-c", "user.email=envlag@example.org")
        _output(*git, "init", "--initial-branch=main")
        for side in ("baseline", "candidate"):
            _output(*git, "commit", "--allow-empty", "--no-gpg-sign", "--message", side)
        self._run_asv("machine", "--yes")
        return _output(*git, "rev-list", "--reverse", "main").split()

    def _seconds(self, loops: int) -> float:
        start = time.perf_counter()
        subprocess.run([self._python, self._script], env={"LOOPS": str(loops)}, check=True)
        return time.perf_counter() - start


@contextmanager
def judges() -> Iterator[Judges]:
    with tempfile.TemporaryDirectory(prefix="envlag-bench-") as folder:
        yield Judges(Path(folder))


def _install_tools() -> Path:
    """As a folder in envlag's cache. Returns its Python."""
    matrix = Matrix(name="peers", cells=(Cell(name="peers", environment=_TOOLS),), scenarios=())
    preparation = Preparation(matrix, Runtimes("local", [_TOOLS]), Progress(), needs_all=True)
    preparation.lock()
    preparation.build()
    if preparation.failed:
        sys.exit(f"The other tools could not be installed. {preparation.failed[0].reason}")
    return Path(preparation.ready["peers"].place.python)


def _output(*command: str | Path) -> str:
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout.strip()
