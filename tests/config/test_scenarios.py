from pathlib import Path

import pytest

from envlag.config.matrices import load_matrix
from envlag.config.scenarios import ScriptFlags, apply_flags, load_scenario, scenario_from_flags
from envlag.model.scenario import Scenario


def test_a_script_is_a_scenario(write, tmp_path):
    assert load_scenario("../train.py", tmp_path / "data") == Scenario(
        name="train", folder=tmp_path, script="train.py"
    )


def test_a_script_works_in_the_folder_above_it_from_which_it_is_named(write, tmp_path, monkeypatch):
    write("scripts/go.py")
    write(".cache/go.py")
    (tmp_path / "data/linked").symlink_to(tmp_path / "scripts")
    assert load_scenario("scripts/go.py", tmp_path) == Scenario(
        name="go", folder=tmp_path / "scripts", working_folder=tmp_path, script="go.py"
    )
    assert load_scenario(".cache/go.py", tmp_path).root == tmp_path
    assert load_scenario("linked/go.py", tmp_path / "data").working_folder is None
    assert load_scenario(f"{tmp_path}/scripts/go.py", Path("/")).working_folder is None
    monkeypatch.setenv("HOME", str(tmp_path))
    assert load_scenario(".cache/go.py", tmp_path).working_folder is None


@pytest.mark.parametrize(
    ("command", "name", "words"),
    [
        ("pytest -k 'a | b' \\;", "pytest", ("pytest", "-k", "a | b", ";")),
        ("A=1 python -u scripts/go.py", "go", ("A=1", "python", "-u", "scripts/go.py")),
        ("python3 -m a.b", "a.b", ("python3", "-m", "a.b")),
        ('bash -c "a && $b"', "bash", ("bash", "-c", "a && $b")),
    ],
)
def test_a_command_is_split_and_named(write, tmp_path, command, name, words):
    assert scenario_from_flags("", ScriptFlags(command=command, args="-x"), "time") == Scenario(
        name=name, folder=tmp_path, command=words, args=("-x",)
    )


def test_files_hold_commands(write, tmp_path):
    write("job/scenario.yaml", "command: [pytest, a b]")
    write("m.yaml", "scenarios: [job, {command: torchrun train.py}, {command: pytest, name: all}]")
    assert [(each.name, each.folder, each.command) for each in load_matrix("m.yaml").scenarios] == [
        ("job", tmp_path / "job", ("pytest", "a b")),
        ("torchrun", tmp_path, ("torchrun", "train.py")),
        ("all", tmp_path, ("pytest",)),
    ]


def test_a_bundled_name_wins_unless_it_is_written_as_a_path(write, tmp_path):
    write("kernels/mine.py")
    assert load_scenario("kernels", tmp_path).needs == ("numpy",)
    assert load_scenario("./kernels", tmp_path).script == "mine.py"


@pytest.mark.parametrize("files", [["go.py", "setup.py"], ["main.py", "train.py"], ["train.py", "model.py"]])
def test_a_folder_runs_its_obvious_script(write, tmp_path, files):
    for name in files:
        write(f"job/{name}")
    assert load_scenario("job", tmp_path) == Scenario(name="job", folder=tmp_path / "job", script=files[0])


@pytest.mark.parametrize("text", ["job", "job/scenario.yaml"])
def test_reads_every_key(write, tmp_path, text):
    write(
        "job/scenario.yaml",
        "format: 1\ndescription: Slow.\nmodule: a.b\nargs: [--lr, 1e-3, 010, '']\nparams: {lr: 1e-3}\n"
        "needs: [Ray, scikit_learn]\nphases: yes\ncost: took (\\d+(\\.\\d+)?)\nuntil: 'done '\ncount: 3\n"
        "for: 1m\ndeadline: 90\nsame_work: true",
    )
    assert load_scenario(text, tmp_path) == Scenario(
        name="job",
        description="Slow.",
        folder=tmp_path / "job",
        module="a.b",
        args=("--lr", "1e-3", "010", ""),
        params={"lr": 0.001},
        needs=("ray", "scikit-learn"),
        phases=True,
        same_work=True,
        cost=r"took (\d+(\.\d+)?)",
        until="done ",
        count=3,
        duration=60,
        deadline=90,
    )


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("scirpt: main.py", "Did you mean `script`"),
        ("script: missing.py", "there is no script"),
        ("script: ../train.py", "is outside"),
        ("script: main.py --fast", "under `args`"),
        ("module: main.py", "not the name of a module"),
        ("needs: [ray>=2]", "names only"),
        ("count: 2", "`count` needs `until`"),
        ("cost: [0-9]", "single quotes"),
        ("args: --tag 'a", "unbalanced quote"),
    ],
)
def test_names_the_line_of_a_mistake(write, refusal, tmp_path, text, words):
    write("job/main.py")
    write("job/scenario.yaml", f"phases: no\n{text}")
    error = refusal(load_scenario, "job", tmp_path)
    assert error.what.startswith(f"{tmp_path}/job/scenario.yaml:2: ")
    assert words in str(error)


@pytest.mark.parametrize(
    ("text", "flags", "words"),
    [
        ("", {}, "no scenario was given"),
        ("data", {}, "holds no script"),
        ("two", {}, "several scripts (a.py, b.py)"),
        ("data/rows.csv", {}, "not a Python script"),
        ("train.py --fast", {}, "--args"),
        ("pytest -q", {}, "`--command`"),
        ("train.py", {"command": "pytest"}, "`--scenario` and `--command` cannot both"),
        ("", {"command": "pytest", "module": "a"}, "`--module` and `--command` cannot both"),
        ("", {"command": " A=1 "}, "names no program"),
        ("", {"command": "make && pytest"}, "bash -c 'make && pytest'"),
        ("", {"command": "./run.sh"}, "the command `./run.sh` is missing"),
        ("", {"command": "./train.py"}, "Put `python` before it"),
        ("train.py", {"cost": "a", "rate": "b"}, "`--cost` and `--rate` cannot both"),
        ("train.py", {"cost": "took ("}, "not a regular expression"),
        ("train.py", {"rate": r"(\d+) of (\d+)"}, "2 groups"),
        ("train.py", {"count": "2"}, "`--count` needs `--until`"),
        ("train.py", {"until": "a", "count": "0"}, "whole number"),
        ("train.py", {"duration": "1m"}, "--metric memory"),
        ("train.py", {"duration": "1m", "cost": "a", "deadline": "30s"}, "would time out"),
        ("train.py", {"args": '--tag "a'}, "unbalanced quote"),
    ],
)
def test_refuses_flags_that_cannot_work(write, refusal, text, flags, words):
    write("two/a.py")
    write("two/b.py")
    assert words in str(refusal(scenario_from_flags, text, ScriptFlags(**flags), "time"))


@pytest.mark.parametrize("pattern", [r"\d+ s", r"\((\d+)\)", r"[()](?:a|b)(?P<n>\d+)", r"(?i)(?<=x)(\d+)"])
def test_only_capturing_groups_count(write, pattern):
    assert scenario_from_flags("train.py", ScriptFlags(cost=pattern), "time").cost == pattern


@pytest.mark.parametrize(("text", "folder"), [("", "."), ("data", "data"), ("data/rows.csv", "data")])
def test_a_module_runs_in_the_folder_named(write, tmp_path, text, folder):
    assert scenario_from_flags(text, ScriptFlags(module="a.b", args="-n 'x y'"), "time") == Scenario(
        name="a.b", folder=tmp_path / folder, module="a.b", args=("-n", "x y")
    )


def test_flags_replace_the_keys_they_compete_with(tmp_path):
    scenario = Scenario(name="a", folder=tmp_path, script="a.py", cost="c", until="u", count=2, args=("x",))
    assert apply_flags(scenario, ScriptFlags(), "time") == scenario
    changed = apply_flags(scenario, ScriptFlags(rate="r", count="5", module="m"), "time")
    assert changed == Scenario(
        name="a", folder=tmp_path, module="m", rate="r", until="u", count=5, args=("x",)
    )


def test_for_in_a_file_is_checked_once_the_metric_is_known(write, refusal, tmp_path):
    write("scenario.yaml", "script: train.py\nfor: 30s")
    scenario = load_scenario(".", tmp_path)
    assert apply_flags(scenario, ScriptFlags(), "memory").duration == 30
    assert apply_flags(scenario, ScriptFlags(rate="r"), "time").duration == 30
    assert refusal(apply_flags, scenario, ScriptFlags(), "time").what.startswith(
        f"{tmp_path}/scenario.yaml:2: "
    )
