import re
from pathlib import Path

import pytest

from envlag.config.scenarios import load_scenario
from envlag.config.wishes import read_wishes
from envlag.jobs.advise import space as spaces
from envlag.jobs.advise.space import Situation
from envlag.model.environment import Environment, Limits
from envlag.model.errors import BadInput, CannotRunHere
from envlag.model.lock import Lock, PypiPackage
from envlag.model.scenario import Scenario

PPO = load_scenario("ppo-cartpole", Path())
PLAIN = Scenario(name="train", folder=Path("/code"), script="train.py", args=("--token", "s3", "-n", "{n}"))


def space(scenario, *vary, keep=(), learning=False, holds=("torch",), cores=6, gpus=0, **keys):
    def admit(environment):
        if environment.limits.gpus > gpus or (environment.limits.cores or 0) > cores:
            raise CannotRunHere("Too many.")

    packages = tuple(PypiPackage.model_construct(name=name, version="1") for name in holds)
    environment, lock = Environment(**keys), Lock.model_construct(pypi=packages)
    wishes = read_wishes(vary, keep, learning, scenario, environment)
    return Situation(scenario, environment, lock, cores, gpus, admit).space(wishes)


def labels(found):
    return {setting.name: [value.label for value in setting.values] for setting in found.settings}


def test_a_bundled_scenario_is_fitted_to_the_host_and_the_lock():
    found = space(PPO)
    assert labels(found) == {
        "workers": ["1", "0", "2", "4"],
        "envs": ["1", "4", "16"],
        "threads": ["default", "1", "2", "4", "6"],
    }
    assert [line.split()[0] for line in found.left_out] == ["framework", "gpus:", "batch,"]


def test_the_search_starts_from_the_environment_and_stays_inside_its_limits():
    keys = {"params": {"workers": 3}, "env": {"OMP_NUM_THREADS": "2"}, "limits": Limits(cpus=1.5)}
    found = labels(space(PPO, **keys))
    assert (found["workers"], found["threads"]) == (["3", "0", "1", "2"], ["2", "1", "default"])


def test_tensorflow_brings_its_modes_and_its_own_thread_variable():
    found = space(PPO, holds=("torch", "tensorflow-cpu"))
    assert labels(found)["framework"] == ["torch", "tf", "tf2", "tf2-traced"]
    assert found.settings[-1].values[1].sets["env.TF_NUM_INTRAOP_THREADS"] == "1"


@pytest.mark.parametrize(("vary", "learning"), [((), True), (["batch=64,128"], False)])
def test_what_changes_learning_is_searched_only_on_request_and_is_flagged(vary, learning):
    found = space(PPO, *vary, learning=learning)
    assert [setting.name for setting in found.settings if setting.changes_learning] == ["batch"]


def test_a_gpu_is_given_to_the_trial_as_well_as_to_the_scenario():
    settings = {setting.name: setting for setting in space(PPO, gpus=2).settings}
    assert settings["gpus"].values[1].sets == {"params.gpus": 1, "limits.gpus": 1}
    assert "device" not in settings
    assert "gpus" not in labels(space(PPO, gpus=2, keep=["device"]))


def test_any_script_gets_a_device_where_the_host_has_one():
    assert "device" not in labels(space(PLAIN))
    assert labels(space(PLAIN, gpus=1))["device"] == ["cpu", "gpu"]
    assert labels(space(PLAIN, gpus=2, limits=Limits(gpus=2)))["device"] == ["gpu", "cpu"]


def test_a_flag_replaces_the_usual_setting_and_what_cannot_run_here_is_left_out():
    found = space(PLAIN, "OMP_NUM_THREADS=3", "cores=1,64")
    assert labels(found) == {"OMP_NUM_THREADS": ["unset", "3"], "cores": ["unset", "1"]}
    assert found.left_out == ("cores 64: Too many.",)


def test_a_combination_becomes_an_environment_a_scenario_and_lines_to_paste():
    vary = "n=1,8", 'MODE="a, b"', "env.OLD=null", "shm=2g", "params.tag=x"
    settings, point = space(PLAIN, *vary, keep=["threads"], env={"OLD": "1"}).settings, (1,) * 5
    sets = spaces.sets_of(settings, point)
    assert spaces.environment_with(Environment(env={"OLD": "1"}), sets) == Environment(
        env={"MODE": "a, b"}, limits=Limits(shm=2 * 1024**3), params={"tag": "x"}
    )
    assert spaces.scenario_with(PLAIN, sets).args == ("--token", "s3", "-n", "8")
    assert spaces.scenario_with(PLAIN, spaces.sets_of(settings, (0,) * 5)).args[-1] == "1"
    assert [line.partition("  #")[0] for line in spaces.commands(settings, point, PLAIN)] == [
        "export MODE='a, b'",
        "unset OLD",
        "-n 8",
        'params: {tag: "x"}',
        "limits: {shm: 2g}",
    ]


@pytest.mark.parametrize(
    ("vary", "keep", "cause"),
    [
        (["workers"], [], "cannot be `workers`"),
        (["wrokers=1,2"], [], "Did you mean `workers`"),
        (["workers=1,,2"], [], "empty value"),
        (["workers=1", "params.workers=2"], [], "twice"),
        (["args.n=1,2"], [], "hold no {n}"),
        (["threads=0"], [], "whole number"),
        (["memory=lots"], [], "not a size"),
        (["limits.ram=1g"], [], "not a key"),
        (["gpus=many"], [], "whole number"),
        (["env.A-B=1"], [], "not the name of a variable"),
        ([], ["thread"], "Did you mean `threads`"),
        (["envs=2"], ["envs"], "both"),
        ([f"{name}=1,2,3,4,5,6,7,8,9" for name in "ABCDE"], [], "combinations"),
    ],
)
def test_bad_flags_name_their_cause(vary, keep, cause):
    with pytest.raises(BadInput) as error:
        space(PPO, *vary, keep=keep)
    assert cause in str(error.value)


@pytest.mark.parametrize(
    ("vary", "cause"),
    [
        ("[n]", "key: value"),
        ("{m: [1]}", "no default"),
        ("{n: 3}", "no list of values"),
        ("{n: {value: [1]}}", "Did you mean `values`"),
        ("{n: {values: [1], at_most: ram}}", "cores or gpus"),
        ("{n: {values: [a], at_most: cores}}", "needs counts"),
        ("{n: {values: [a], needs: {b: torch}}}", "`b` is not a key"),
    ],
)
def test_a_bad_declaration_names_its_line(tmp_path, vary, cause):
    (tmp_path / "main.py").touch()
    (tmp_path / "scenario.yaml").write_text(f"params: {{n: 1}}\nvary: {vary}\n")
    with pytest.raises(BadInput, match=r"scenario\.yaml:2: ") as error:
        load_scenario(str(tmp_path), tmp_path)
    assert cause in str(error.value)


def test_the_declaration_in_the_docs_loads(tmp_path):
    (example,) = re.findall(
        r"```yaml\n(# scenario.yaml.*?)```",
        (Path(__file__).parents[3] / "docs/reference.md").read_text(),
        re.S,
    )
    (tmp_path / "train.py").touch()
    (tmp_path / "scenario.yaml").write_text(example)
    assert list(labels(space(load_scenario(str(tmp_path), tmp_path)))) == ["envs", "workers", "threads"]


def test_neither_the_labels_nor_the_lines_to_paste_hold_a_secret():
    scenario = PLAIN.model_copy(update={"args": ("--token=s3cret", "{n}")})
    vary = "n=1,2", "API_KEY=null", "NEW_KEY=a", "TOKEN_LIMIT=8"
    found = space(scenario, *vary, keep=["threads"], env={"API_KEY": "s3cret", "TOKEN_LIMIT": "4"})
    assert [values[0] for values in labels(found).values()] == ["1", "***", "unset", "4"]
    assert spaces.commands(found.settings, (1, 0, 0, 0), scenario) == (
        "2  # for {n} in the script's arguments",
    )
