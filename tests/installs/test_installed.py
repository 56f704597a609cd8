"""Installed outside the checkout, run by a user who is not root, in folders with spaces and accents."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from tests.installs.conftest import SOCKET

pytestmark = [pytest.mark.packages, pytest.mark.slow(seconds=15)]
ROOT = Path(__file__).parents[2]


def uv(*words):
    subprocess.run([sys.executable, "-m", "uv", *map(str, words), "--quiet"], check=True)


def wheel(folder):
    """With the oldest dependencies that it allows, which uv picks only for those that it is given itself."""
    uv("build", "--wheel", "--out-dir", folder, ROOT)
    return [next(folder.glob("*.whl")), "-r", ROOT / "pyproject.toml", "--resolution", "lowest-direct"]


def git(folder):
    """Of the files as they are now, committed or not."""
    for name in ("src", "images", "scenarios"):
        shutil.copytree(ROOT / name, folder / name)
    for name in ("pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(ROOT / name, folder)
    author = ["-c", "user.name=Test", "-c", "user.email=test@example.org", "-c", "commit.gpgsign=false"]
    for words in (["init", "-q"], ["add", "."], [*author, "commit", "-qm", "All"]):
        subprocess.run(["git", *words], cwd=folder, check=True)
    return [f"envlag @ git+{folder.as_uri()}", "--no-binary", "envlag"]


def files_in(folder):
    """Folders count by their name alone, since a temporary file changes their dates."""
    return {path: None if path.is_dir() else path.lstat().st_mtime_ns for path in folder.rglob("*")}


@pytest.fixture(
    scope="module",
    params=[(wheel, "local"), pytest.param((git, "docker"), marks=pytest.mark.engine)],
    ids=["wheel-local", "git-docker"],
)
def ran(request, user, place, tmp_path_factory):
    source, runtime = request.param
    if runtime == "docker" and user.becoming and not (SOCKET.exists() and SOCKET.stat().st_mode & 0o020):
        pytest.skip("only root may use this Docker engine")
    install, work = place / f"ïnstall {runtime}", place / f"wörk {runtime}"
    home, temporary = place / "hömé dir", place / "tëmp dir"
    uv("venv", "--python", user.python, install)
    # Copies, since links would hand the files in uv's cache to the user too.
    wanted = source(tmp_path_factory.mktemp("source"))
    uv(
        "pip",
        "install",
        "--link-mode",
        "copy",
        "--python",
        install / "bin/python",
        "--only-binary",
        ":all:",
        *wanted,
    )
    for folder in (install, work, home / ".cache", temporary):
        folder.mkdir(parents=True, exist_ok=True)
    for folder in (install, work, home, temporary):
        user.own(folder)
    dropped = ("PYTHON", "XDG_", "ENVLAG_", "VIRTUAL_ENV")
    variables = {name: value for name, value in os.environ.items() if not name.startswith(dropped)}
    # pip would have compiled the bytecode while installing. The variable reaches no trial.
    variables |= {"HOME": str(home), "TMPDIR": str(temporary), "PYTHONDONTWRITEBYTECODE": "1"}
    words = ["run", "--matrix", "blas", "--only", "openblas", "--budget", "1ms", "--runtime", runtime]
    before = files_in(place)
    done = subprocess.run(
        [install / "bin/envlag", *words, "--json"],
        cwd=work,
        env=variables,
        capture_output=True,
        text=True,
        **user.becoming,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    after = files_in(place)
    changed = {path for path, _ in before.items() ^ after.items()}
    folders = {"install": install, "results": work / "results", "cache": home / ".cache/envlag"}
    return SimpleNamespace(answer=json.loads(done.stdout), runtime=runtime, changed=changed, **folders)


@pytest.mark.parametrize(
    "platform", ["x86_64-manylinux_2_28", "aarch64-manylinux_2_28", "aarch64-apple-darwin"]
)
def test_the_newest_python_has_a_wheel_of_all_that_it_and_its_tests_need(platform, tmp_path):
    project, found = ROOT / "pyproject.toml", tmp_path / "found.txt"
    target = ["--python-version", "3.15", "--python-platform", platform, "--only-binary", ":all:"]
    uv("pip", "compile", project, "--group", f"{project}:dev", *target, "--output-file", found)
    assert {"py-rattler", "pytest"} <= {line.partition("==")[0] for line in found.read_text().splitlines()}


def test_it_measures_a_bundled_matrix(ran):
    run = Path(ran.answer["run_dir"])
    assert run.parent == ran.results and ran.answer["runtime"] == ran.runtime and not ran.answer["failed"]
    assert Path(json.loads((run / "run.json").read_text())["matrix"]["path"]).is_relative_to(ran.install)
    outcome = json.loads((run / "trials/0001.json").read_text())["outcome"]
    assert outcome["cost"] > 0 and outcome["processes"][0]["blas"] == "openblas"
    assert "numpy-kernels" in Path(ran.answer["report"]).read_text()


def test_an_instrumented_script_runs_alone_and_gets_no_hook(ran):
    script = "import sys, envlag_trial as t\nwith t.phase('a', 1): print(sys.modules.get('sitecustomize'))"
    assert "envlag" not in subprocess.check_output([ran.install / "bin/python", "-IBc", script], text=True)


def test_it_writes_only_to_its_results_and_its_cache(ran):
    assert any(path.is_relative_to(ran.cache) for path in ran.changed)
    assert not [p for p in ran.changed if not (p.is_relative_to(ran.results) or p.is_relative_to(ran.cache))]


def test_it_needs_no_root_and_leaves_nothing_that_root_owns(ran, user):
    if user.uid == 0:
        pytest.skip("cannot become another user who has Python 3.11")
    assert {path.lstat().st_uid for path in ran.changed if os.path.lexists(path)} == {user.uid}
