"""Each limit in docs/reference.md: what just fits is taken, and what does not is refused by name."""

import gc
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from envlag.cli.program import main
from envlag.config.environments import load_environment
from envlag.config.matrices import load_matrix
from envlag.model.errors import BadInput
from envlag.model.trial import Trial
from envlag.runtimes.local import LocalRuntime
from envlag.store import bundled, formats
from envlag.text import syntax

STATED = (
    (Path(__file__).parents[2] / "docs/reference.md").read_text().split("\n## Limits")[1].split("\n## ")[0]
)
LARGE = "#" * 1024**2 + "\n"
BOMB = (
    "x-0: &a0 " + "a" * 1000 + "\n" + "".join(f"x-{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(9))
)
SHOW, PLAN = ["show", "--env", "it.yaml"], ["plan", "--matrix", "it.yaml"]
SCENARIO = ["plan", "--matrix", "blas", "--scenario", "."]


def matrix(cells=1, scenarios=1, shared="x"):
    listed = [{"script": "work.py", "name": f"s{number}"} for number in range(scenarios)]
    axes = {"env.N": list(range(cells))}
    return json.dumps({"environment": {"params": {"a": shared}}, "axes": axes, "scenarios": listed})


def pins(count, start=""):
    return "".join(f"{start}p{number}==1\n" for number in range(count))


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("ENVLAG_CACHE", str(tmp_path / "cache"))
    Path("work.py").touch()


@pytest.fixture
def refused(monkeypatch, capsys):
    def refused(*words):
        monkeypatch.setattr(sys, "argv", ["envlag", *words, "--json"])
        with pytest.raises(SystemExit) as ended:
            main()
        answer = json.loads(capsys.readouterr().out)
        assert ended.value.code == 2 and answer["fix"]
        return answer["error"]

    yield refused
    # Some tasks stop collecting, since their process is about to end.
    gc.unfreeze()
    gc.enable()


CASES = {
    "environment": (SHOW, "it.yaml", "blas: pip\n" + LARGE, "1 MiB"),
    "matrix": (PLAN, "it.yaml", LARGE, "1 MiB"),
    "scenario": (SCENARIO, "scenario.yaml", LARGE, "1 MiB"),
    "thread": (["repro", "--thread", "."], "thread.yaml", LARGE, "1 MiB"),
    "aliases": (PLAN, "it.yaml", BOMB, "4,000,000 characters"),
    "nesting": (SHOW, "it.yaml", "params: " + "[" * 1_000_000, "40 deep"),
    "paste": (SHOW, "it.yaml", "a==1 " * 1_000_001, "5 MB"),
    "lines": (SHOW, "it.yaml", pins(50_001), "50,000 lines"),
    "pasted packages": (SHOW, "it.yaml", pins(5001), "5,000"),
    "packages": (SHOW, "it.yaml", "conda: |\n" + pins(5001, "  "), "5,000"),
    "cells": (PLAN, "it.yaml", matrix(1001), "1,000"),
    "pairs": (PLAN, "it.yaml", matrix(101, 100), "10,000"),
    "expanded": (PLAN, "it.yaml", matrix(1000, shared="x" * 50_000), "50 MB"),
}


@pytest.mark.parametrize(("words", "name", "text", "limit"), CASES.values(), ids=CASES)
def test_input_above_a_limit_is_refused_before_any_work(refused, words, name, text, limit):
    Path(name).write_text(text)
    error = refused(*words)
    assert name in error and limit in error and limit in STATED
    assert sorted(os.listdir()) == sorted([name, "work.py"]), "no cache and no results"


def test_what_just_fits_is_taken():
    Path("it.yaml").write_text(matrix(1000, 10, "x" * 49_000))
    assert len(load_matrix("it.yaml").cells) == 1000
    Path("it.yaml").write_text("pip:\n" + pins(5000, "- "))
    assert len(load_environment("it.yaml").pip) == 5000
    Path("it.yaml").write_text("params: {a: " + "[" * 39 + "]" * 39 + "}")
    assert load_environment("it.yaml").params


def test_an_included_file_has_a_pastes_limits(refused):
    Path("more.txt").write_text(pins(50_001))
    Path("it.txt").write_text("a==1\n-r more.txt\n")
    assert refused("show", "--env", "it.txt").startswith("more.txt:50001: ")


def test_values_are_counted_before_the_rest_is_read(monkeypatch):
    monkeypatch.setattr(syntax, "MAX_VALUES", 100)
    with pytest.raises(BadInput, match="limit of 100 values"):
        syntax.parse("- 1\n" * 200 + "- 'never closed", "it.yaml", Path())


def huge(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.touch()
    os.truncate(path, formats.MAX_BYTES + 1)


@pytest.mark.parametrize(
    ("words", "file"),
    [(["report", "--run", "."], "run.json"), (["history", "--state", "."], "m/nights/2025-01-31.json")],
)
def test_a_huge_stored_file_is_refused(refused, words, file):
    huge(Path(file))
    assert f"{file} is larger than the limit of 128 MiB" in refused(*words) and "128 MiB" in STATED


@pytest.mark.skipif(LocalRuntime().platform != "linux-64", reason="only its locks are bundled")
def test_a_huge_lock_is_refused(refused):
    Path("it.yaml").write_text((bundled.MATRICES / "blas.yaml").read_text())
    for lock in (bundled.MATRICES / "blas.locks").iterdir():
        huge(Path("it.locks", lock.name))
    assert "128 MiB" in refused("lock", "--matrix", "it.yaml", "--runtime", "local")


def test_a_stored_file_that_might_never_end_is_refused():
    os.symlink(os.devnull, "0001.json")
    with pytest.raises(BadInput, match="not a plain file"):
        formats.read(Trial, Path("0001.json"))


def test_a_script_cannot_report_without_end():
    Path("channel").touch()
    script = "import envlag_trial\nfor _ in range(20): envlag_trial.fact('weights', 'x' * 1_000_000)"
    variables = {"PYTHONPATH": str(bundled.GUEST / "hook"), "ENVLAG_CHANNEL": "channel"}
    done = subprocess.run([sys.executable, "-BSc", script], env=variables, capture_output=True, text=True)
    assert done.returncode and "limit of 16 MiB" in done.stderr and "16 MiB" in STATED
    assert len(Path("channel").read_text().splitlines()) == 16
