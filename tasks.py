"""envlag's tasks, and those for working on it."""

import os
import shutil
import subprocess
import sys
import sysconfig
import tomllib
from pathlib import Path

from invoke import Context, Exit, task
from packaging.requirements import Requirement

from envlag.cli.program import main
from envlag.cli.tasks import collection

NOT_FOR_INTERPRETERS = ("docker", "ipython", "nbformat", "py-rattler", "py-spy", "uv")
"""The dependencies that a script on `python:` sides runs without."""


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
    """Run the benchmarks. Takes some hours, on a host with nothing else to do."""
    _call([sys.executable, "-m", "benchmarks", *(only or [])])


@task
def schemas(_: Context) -> None:
    """Write the JSON Schemas and the tables of docs/reference.md again, after a change to a key or a flag."""
    _call([sys.executable, "schemas/generate.py"])


@task(
    auto_shortflags=False,
    help={"python": "That machine's Python. Default: 3.12.", "machine": "x86_64, the default, or aarch64."},
)
def wheels(_: Context, python: str = "3.12", machine: str = "x86_64") -> None:
    """Gather in dist/wheels what `doctor --gpu` needs on a machine with numpy, scipy and no network."""
    root = Path(__file__).parent
    listed = tomllib.loads((root / "pyproject.toml").read_text())["project"]["dependencies"]
    needed = [
        each for each in listed if Requirement(each).name not in (*NOT_FOR_INTERPRETERS, "numpy", "scipy")
    ]
    shutil.rmtree(root / "dist/wheels", ignore_errors=True)
    pip = [sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check"]
    target = [f"--platform=manylinux{glibc}_{machine}" for glibc in ("_2_28", "2014")]
    _call(
        [
            *pip,
            "download",
            "--dest=dist/wheels",
            "--only-binary=:all:",
            f"--python-version={python}",
            *target,
            *needed,
        ],
        [*pip, "wheel", "--wheel-dir=dist/wheels", "--no-deps", "."],
    )


namespace = collection()
for own in (test, lint, bench, schemas, wheels):
    namespace.add_task(own)

if __name__ == "__main__":
    main(namespace, binary="./inv")
