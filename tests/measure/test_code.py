from pathlib import Path

import pytest

from envlag.measure.code import code_digest, follows_the_clock
from envlag.model.scenario import Scenario


@pytest.mark.parametrize(
    "entry",
    [
        {"script": "main.py"},
        {"module": "main"},
        *({"command": text.split()} for text in ("torchrun main.py", "python -m main", "./run", "pytest -q")),
    ],
)
@pytest.mark.parametrize(
    ("edited", "counts"), [("main.py", True), ("pkg/deep/x.py", True), ("far.py", True), ("other.py", False)]
)
def test_the_digest_follows_imports_and_nothing_else(tmp_path, entry, edited, counts):
    (tmp_path / "pkg/deep").mkdir(parents=True)
    files = {
        "main.py": "import os, pkg.deep as d",
        "pkg/deep/x.py": "from far import y",
        "far.py": "",
        "other.py": "",
        "run": '#!/bin/sh\npython "main.py"',
        "test_it.py": "import main",
    }
    for name, code in files.items():
        (tmp_path / name).write_text(code)
    scenario = Scenario(name="it", folder=tmp_path, **entry)
    before = code_digest(scenario)
    (tmp_path / edited).write_text(files[edited] + "\nchanged = 1")
    assert (code_digest(scenario) != before) == counts


@pytest.mark.parametrize(
    ("line", "follows"), [("python a.py", False), ("timeout 5 python a.py", True), ("python b.py", True)]
)
def test_a_shell_script_is_code_and_may_follow_the_clock(tmp_path, line, follows):
    (tmp_path / "b.py").write_text("while time.time() < end: pass")
    scenario = Scenario(name="it", folder=tmp_path, command=("bash", "my run.sh"))
    before = code_digest(scenario)
    (tmp_path / "my run.sh").write_text(line)
    assert code_digest(scenario) != before and follows_the_clock(scenario) == follows


def test_a_folder_of_data_is_not_searched_for_code(tmp_path, monkeypatch):
    monkeypatch.setattr("envlag.measure.code._MOST_FILES", 3)
    (tmp_path / "data/set").mkdir(parents=True)
    (tmp_path / "main.py").write_text("import data")
    scenario = Scenario(name="it", folder=tmp_path, script="main.py")
    before = code_digest(scenario)
    for name in "abcd":
        (tmp_path / f"data/set/{name}.py").write_text(name)
    assert code_digest(scenario) == before


@pytest.mark.parametrize(
    ("name", "released"),
    [
        ("impala-wide", "9246853aafdb1662"),
        ("network-training", "5e2b5b9f4f51a8e2"),
        ("numpy-kernels", "b9f6c1d33549b703"),
        ("ppo-cartpole", "d2a7a6d21968c164"),
        ("ppo-linalg", "c1c9dc5db6cd347f"),
        ("tune-sweep", "4a0869b3ac8e9fbc"),
    ],
)
def test_runs_and_nights_of_a_bundled_scenario_go_on_from_format_1(name, released):
    folder = Path(__file__).parents[2] / "scenarios" / name
    assert code_digest(Scenario(name=name, folder=folder, script="main.py")) == released
