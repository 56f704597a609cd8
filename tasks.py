"""envlag's tasks, and those for working on it."""

import os
import subprocess
import sys
import sysconfig
from pathlib import Path

from invoke import Context, Exit, task

from envlag.cli.program import main
from envlag.cli.tasks import collection


def _call(*commands: list[str]) -> None:
    path = os.pathsep.join([sysconfig.get_path("scripts"), os.environ.get("PATH", "")])
    here, variables = Path(__file__).parent, os.environ | {"PATH": path}
    codes = [subprocess.call(command, cwd=here, env=variables) for command in commands]
    raise Exit(code=next(filter(None, codes), 0))


@task(
    auto_shortflags=False,
    help={"fast": "Leave out the tests that download, build or are slow.", "match": "pytest's -k."},
)
def test(_: Context, fast: bool = False, match: str = "") -> None:
    """Run the tests. Those that need Docker are skipped where no engine answers, except in CI."""
    marks = "not engine and not packages and not slow" if fast else ""
    # One more than there are cores, since a build or a launch often only waits.
    workers = 0 if match else min((os.cpu_count() or 1) + (not fast), 8)
    sharing = ["-n", str(workers), "--dist=loadfile", "--no-loadscope-reorder"]
    _call([sys.executable, "-m", "pytest", "-q", "-k", match, "-m", marks, *sharing])


@task
def lint(_: Context) -> None:
    """Check style, types, the direction of imports, and the workflows."""
    workflows = [sys.executable, ".ci/lint_workflows.py"]
    _call(["ruff", "check"], ["ruff", "format", "--check"], ["mypy"], ["lint-imports"], workflows)


@task(auto_shortflags=False, iterable=["only"], help={"only": "One benchmark's name. May be repeated."})
def bench(_: Context, only: list[str] | None = None) -> None:
    """Measure envlag against its targets. Takes some hours, on a host with nothing else to do."""
    _call([sys.executable, "-m", "benchmarks", *(only or [])])


@task
def schemas(_: Context) -> None:
    """Write the JSON Schemas in schemas/ again, after a change to a file's keys or types."""
    _call([sys.executable, "schemas/generate.py"])


namespace = collection()
for own in (test, lint, bench, schemas):
    namespace.add_task(own)

if __name__ == "__main__":
    main(namespace, binary="./inv")
