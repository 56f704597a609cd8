import asyncio
import errno
import gc
import inspect
import os
import pickle
import re
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from pathlib import Path
from unittest.mock import Mock

import pytest
import yaml

import envlag
from envlag.cli.tasks import collection
from envlag.jobs.flags import Flags
from envlag.runtimes import probes
from envlag.store import bundled
from envlag.store.runs import RunFolder
from tests import real
from tests.bare import PYTHON

COST = r"cost (\S+)"
SIDES = {"baseline": "old.yaml", "candidate": "new.yaml", "scenario": "train.py", "cost": COST}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("train.py").write_text("import os; print('cost', os.environ['COST'])")
    for name, cost in (("old", 1), ("new", 3)):
        Path(f"{name}.yaml").write_text(
            yaml.safe_dump({"existing": f"python:{PYTHON}", "env": {"COST": cost}})
        )
    scenarios = [{"script": "train.py", "cost": COST}]
    matrix = {"environment": "old.yaml", "axes": {"env.COST": [1, 2]}, "scenarios": scenarios}
    Path("matrix.yaml").write_text(yaml.safe_dump(matrix))


def python(*words, **options):
    return subprocess.check_output([sys.executable, *words], text=True, **options)


@pytest.mark.slow
def test_the_examples_in_the_manual_run_and_only_they_print(capfd):
    page = (Path(__file__).parents[1] / "docs/reference.md").read_text().split("\n## Python API")[1]
    exec("\n".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL)), {})
    out, err = capfd.readouterr()
    compared, found, cell, ending, error = out.splitlines()
    assert re.match(r"slower [23]\.\d+ \[", compared) and found == "COST ['export COST=1']"
    assert (cell, ending, err) == ("COST=2 slower", "[] 4", "")
    assert "missing.yaml" in error and error.endswith(" 2")


def test_the_keywords_are_the_flags_of_the_tasks():
    assert sorted(envlag.__all__) == ["Error", "advise", "compare", "doctor", "run", "show", "why"]
    for name in set(envlag.__all__) - {"Error"}:
        flags = {each.attr_name or each.name for each in collection()[name].get_arguments()}
        assert flags == inspect.signature(getattr(envlag, name)).parameters.keys()
        assert ("same_work" in flags) == (name not in ("show", "doctor"))
    with pytest.raises(TypeError, match="min_gap"):
        envlag.compare(**SIDES, min_gap=2)


def test_a_call_in_a_thread_leaves_the_process_as_it_was(monkeypatch, capfd):
    def state():
        handlers = [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)]
        return handlers, gc.isenabled(), os.getcwd(), dict(os.environ)

    monkeypatch.setenv("GITHUB_STEP_SUMMARY", "summary.md")
    before = state()
    with ThreadPoolExecutor(1) as pool:
        keywords = {"cost": re.compile(COST), "margin": 0.05, "budget": 60, "fail_on": "slower", "json": True}
        answer = pool.submit(
            envlag.compare, Path("old.yaml"), Path("new.yaml"), "train.py", **keywords
        ).result()
    assert (answer.verdict, answer.comparisons[0].verdict, answer.exit_code) == ("slower", "slower", 4)
    assert state() == before and capfd.readouterr() == ("", "") and not Path("summary.md").exists()
    assert pickle.loads(pickle.dumps(answer)).to_dict() == answer.to_dict()
    with pytest.raises(ValueError, match="frozen"):
        answer.verdict = "same"


def test_ctrl_c_stores_the_run_and_then_reaches_the_caller(monkeypatch):
    write = RunFolder.write_trial

    def interrupted(folder, trial, *more):
        write(folder, trial, *more)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt, match="resume="):
        patch.setattr(RunFolder, "write_trial", interrupted)
        envlag.compare(**SIDES)
    (folder,) = Path("results").iterdir()
    assert RunFolder(folder).result().complete is False
    assert envlag.compare(resume=folder).verdict == "slower"


def test_ctrl_c_after_the_last_trial_keeps_the_verdict_and_reaches_the_caller_too(monkeypatch):
    monkeypatch.setattr(probes, "remembered", Mock(side_effect=KeyboardInterrupt))
    with pytest.raises(KeyboardInterrupt, match="resume="):
        envlag.compare(**SIDES, budget="1ms")
    assert RunFolder(next(Path("results").iterdir())).result().comparisons


def test_on_resuming_keywords_may_be_repeated_but_may_not_contradict_the_run():
    first = envlag.compare(**SIDES, budget="1ms")
    assert envlag.compare(**SIDES, budget="1ms", resume=first.run_dir).launches == first.launches
    Path("train.py").write_text("print('cost 1')")
    refused = {"other environments": {"deadline": "1h"}, "--margin 0.1": {"margin": "90%"}, "has changed": {}}
    for said, keywords in refused.items():
        with pytest.raises(envlag.Error, match=said) as caught:
            envlag.compare(resume=first.run_dir, **keywords)
        assert caught.value.exit_code == 2


def test_a_full_disk_is_an_error_with_a_fix(monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device", "results")

    monkeypatch.setattr(RunFolder, "create", full)
    with pytest.raises(envlag.Error, match="The disk of results is full") as caught:
        envlag.compare(**SIDES)
    assert caught.value.exit_code == 3 and "Make room" in caught.value.fix


@pytest.mark.parametrize(
    ("keywords", "said"),
    [
        ({"baseline": None}, "`--baseline` must be given"),
        ({"baseline": ""}, "`--baseline` is empty"),
        ({"baseline": b"old.yaml"}, "`baseline` cannot be b'old.yaml'"),
        ({"baseline": "old\0.yaml"}, "`baseline` cannot be"),
        ({"scenario": ["train.py", "train.py"]}, "takes one scenario"),
        ({"budget": -1}, "`--budget`"),
        ({"budget": float("nan")}, "`--budget`"),
        ({"budget": 0}, "no time at all"),
        ({"budget": True}, "`budget` cannot be True"),
        ({"margin": 5}, "a share"),
        ({"cost": re.compile(COST, re.IGNORECASE)}, "`cost` cannot be"),
        ({"args": [None]}, "`args` cannot be None"),
        ({"refresh": "no"}, "True or False"),
        ({"fail_on": ["slow"]}, "`--fail-on` cannot be 'slow'"),
    ],
)
def test_a_bad_keyword_is_an_error_and_stores_nothing(keywords, said):
    with pytest.raises(envlag.Error) as caught:
        envlag.compare(**SIDES | keywords)
    assert said in str(caught.value) and caught.value.exit_code == 2 and not Path("results").exists()


def test_python_values_mean_what_the_flags_text_does():
    def resolved(**keywords):
        flags = Flags.of(env="old.yaml", scenario="train.py", cost=COST, until="done", **keywords)
        return flags.options(), flags.failing(), (subject := flags.subject("env")), flags.wishes(subject)

    typed = {"args": "--name 'a b' {n} 2", "count": "3", "for_": "1m30s", "budget": "0.05ms", "margin": "5%"}
    natural = {"args": ["--name", Path("a b"), "{n}", 2], "count": 3, "for_": timedelta(seconds=90)}
    natural |= {"budget": 5e-5, "margin": 0.05, "vary": {"n": [1, "a,b"], "MODE": ("x", None)}}
    typed |= {"vary": ['n=1,"a,b"', "MODE=x,null"], "fail_on": "slower,faster", "keep": "threads"}
    assert resolved(**natural, fail_on={"faster", "slower"}, keep=["threads"]) == resolved(**typed)


def test_a_path_is_never_taken_for_a_bundled_name():
    Path("numpy-kernels").mkdir()
    Path("train.py").rename("numpy-kernels/main.py")
    (scenario,) = Flags.of(env="old.yaml", scenario=Path("numpy-kernels")).subject("env").scenarios
    assert scenario.folder == Path("numpy-kernels").absolute()


@pytest.mark.slow
def test_advise_show_and_doctor_answer_with_attributes():
    assert (
        envlag.advise("new.yaml", "train.py", cost=COST, vary={"COST": [1]}, keep="threads").changes[0].after
        == "1"
    )
    Path("slow.yaml").write_text("blas: netlib\npip: [six==1.16.0]")
    assert envlag.show(Path("slow.yaml")).packages == {"six": "1.16.0"}
    assert envlag.doctor("slow.yaml").findings[0].id == "no-optimised-blas"


@pytest.mark.packages
def test_an_environment_is_built_while_a_notebooks_loop_runs():
    async def cell():
        return envlag.doctor("built.yaml", build=True, runtime="local")

    keys = {"python": "3.11", "as_of": real.dated().as_of, "pip": ["iniconfig==1.0.1"]}
    Path("built.yaml").write_text(yaml.safe_dump(keys))
    assert asyncio.run(cell()).source == "probe"


def test_importing_and_help_load_nothing_heavy():
    imports = python("-X", "importtime", "-m", "envlag", "why", "--help", stderr=subprocess.STDOUT)
    assert "Usage: envlag why" in imports and "envlag.api" in imports
    assert not re.search(r"\| +(pydantic|docker|rich|numpy)\n", imports)


def test_an_instrumented_script_runs_alone_and_a_trial_loads_its_own_copy():
    script = "import envlag_trial as t\nwith t.phase('a', work=1): print(t.params(), t.__file__)"
    assert python("-c", script).startswith("{} ")
    hook = bundled.GUEST / "hook"
    assert str(hook / "envlag_trial") in python("-c", script, env=os.environ | {"PYTHONPATH": str(hook)})
