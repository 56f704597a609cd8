import sys
from datetime import date

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from envlag.config.environments import dump_environment, environment_name, load_environment
from envlag.model.environment import Environment, Existing, Limits


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("", {}),
        ("# nothing yet\n---\n", {}),
        ("format: 1\npython:\npip:\nenv:\nlimits: {cpus: }\nchannels: []\nblas: ''", {}),
        ("python: 3.10", {"python": "3.10"}),
        ("python: python3.11", {"python": "3.11"}),
        ("python: 3.11.*", {"python": "3.11"}),
        ("python: Python 3.11.4", {"python": "3.11.4"}),
        ("as_of: 2024-03-01T23:59:59-08:00", {"as_of": date(2024, 3, 1)}),
        ("as_of: March 1st, 2024", {"as_of": date(2024, 3, 1)}),
        ("as_of: 25/03/2024", {"as_of": date(2024, 3, 25)}),
        ("as_of: 20240301", {"as_of": date(2024, 3, 1)}),
        ("blas: MKL", {"blas": "mkl"}),
        ("blas: none", {"blas": "none"}),
        ("cuda: 12.10", {"cuda": "12.10"}),
        ("cuda: cu126", {"cuda": "12.6"}),
        ("network: on", {"network": True}),
        ("network: No", {"network": False}),
        ("conda: [pytorch-cpu=2.1, libblas=*=*mkl]", {"conda": ("pytorch-cpu=2.1", "libblas=*=*mkl")}),
        ("conda: [numpy>=1.2,<2, scipy]", {"conda": ("numpy>=1.2,<2", "scipy")}),
        ("blas: mkl\nconda: libblas=3.9", {"blas": "mkl", "conda": ("libblas=3.9",)}),
        ("pip: numpy>=1.2,<2", {"pip": ("numpy>=1.2,<2",)}),
        ("pip: [numpy>=1.2,<2]", {"pip": ("numpy>=1.2,<2",)}),
        ("pip: [numpy<2, >=1.2,!=1.5, scipy]", {"pip": ("numpy<2, >=1.2,!=1.5", "scipy")}),
        ("pip: [ray[rllib,tune]==2.9.3, ray[data]]", {"pip": ("ray[rllib,tune]==2.9.3", "ray[data]")}),
        ("pip: |\n  numpy  # why\n  scipy\n", {"pip": ("numpy", "scipy")}),
        ("pip: [a @ git+https://example.org/a@v1]", {"pip": ("a @ git+https://example.org/a@v1",)}),
        ("pip: [a @ https://example.org/a.zip]", {"pip": ("a @ https://example.org/a.zip",)}),
        ("env: [A=1, B=x=y]", {"env": {"A": "1", "B": "x=y"}}),
        ("env: {A: '', B: null}", {"env": {"A": ""}}),
        ("limits: {memory: 2GiB, cpus: 1500m}", {"limits": Limits(memory=2 * 1024**3, cpus=1.5)}),
        ("limits: {cores: '2', gpus: 0, shm: 64m}", {"limits": Limits(cores=2, shm=64 * 1024**2)}),
        ("x-a: &a {A: 1, B: 2}\nenv: {B: 3, <<: *a}", {"env": {"A": "1", "B": "3"}}),
        (
            "existing: image:a/b:1\nnetwork: yes",
            {"existing": Existing(kind="image", name="a/b:1"), "network": True},
        ),
    ],
)
def test_reads_what_people_type(write, text, expected):
    assert load_environment(write("e.yaml", text)) == Environment(**expected)


@pytest.mark.parametrize("value", ["1", "on", "off", "010", "1e3", "1.10", "true", "0,1", "12:30", "a\tb"])
def test_variables_keep_the_text_typed(write, value):
    assert load_environment(write("e.yaml", f"env:\n  A: {value}")).env == {"A": value}


def test_parameters_are_typed_as_in_yaml_1_2(write):
    text = "params: {p: [1e-3, 010, 0x10, no, True, '1', !!str 2, 2024-01-01, 1_0, {1: ~}], q: null}"
    expected = {"p": [0.001, 10, 16, "no", True, "1", "2", "2024-01-01", "1_0", {"1": None}], "q": None}
    assert repr(load_environment(write("e.yaml", text)).params) == repr(expected)


@pytest.mark.parametrize(
    ("text", "line", "cause", "fix"),
    [
        ("blas: mkl\npyhton: 3.11", 2, "`pyhton` is not a key", "Did you mean `python`"),
        ("limits:\n  cpu: 1", 2, "`cpu` is not a key of `limits`", "Did you mean `cpus`"),
        ("memory: 4g", 1, "`memory` is not a key", "under `limits:`"),
        ("blas: openbals", 1, "`openbals`", "Did you mean `openblas`"),
        ("blas: [mkl, pip]", 1, "one value, not a list", "axes"),
        ("format: 2\nnew_key: 1", 1, "format 2", "Upgrade envlag"),
        ("python: 3.1", 1, "too old", "3.10"),
        ("python: latest", 1, "not a Python version", "3.11"),
        ("as_of: 01/02/2024", 1, "ambiguous", "2024-01-02 or 2024-02-01"),
        ("as_of: 2024-02-30", 1, "not a date", "2024-03-01"),
        ("cuda: yes", 1, "not a CUDA version", "12.6"),
        ("network: host", 1, "neither true nor false", "true"),
        ("pip:\n  - numpy\n  - -c constraints.txt", 3, "option of pip", "Copy"),
        ("pip: requirements.txt", 1, "requirements file", "-r requirements.txt"),
        ("pip: [-e .]", 1, "option of pip", "path alone"),
        ("pip: [--index-url https://example.org]", 1, "option of pip", "indexes"),
        ("pip: [numpy=1.26]", 1, "not a pip requirement", "numpy==1.26"),
        ("pip: numpy scipy", 1, "not a pip requirement", "one package per item"),
        ("pip: [git+https://me:secret@example.org/a]", 1, "://***@example.org", "NAME @"),
        ("pip: [./missing]", 1, "no package at", "relative"),
        ("pip: [./data]", 1, "not something that pip can install", "pyproject.toml"),
        ("conda: [numpy==]", 1, "not a conda package", "numpy=1.26"),
        ("conda: numpy scipy", 1, "not a conda package", "one package per item"),
        ("python: 3.11\nconda: [python=3.10]", 2, "`python` is given twice", "remove `python=3.10`"),
        ("conda: [libblas=*=*mkl]\nblas: openblas", 1, "`blas` is given twice", "Keep `blas:`"),
        ("existing: image:a\npip: [numpy]", 2, "cannot go with `existing`", "Remove"),
        ("existing: ubuntu", 1, "no image and no interpreter", "image:TAG"),
        ("env: {A-B: 1}", 1, "not the name of a variable", "letters"),
        ("env: {GPUS: 0,1}", 1, "key with no value", "comma"),
        ("env: {A:1}", 1, "key with no value", "space after the colon"),
        ("env:\n  A:\n", 2, "has no value", '""'),
        ("env: A=1 B=2", 1, "for a shell", "per line"),
        ("env: {A: 1}\nenv.A: 2", 2, "given twice", "Keep one"),
        ("limits: {memory: 4096}", 1, "without a unit", "4096m"),
        ("limits: {memory: lots}", 1, "not a size", "2GiB"),
        ("limits: {cpus: 0}", 1, "not a number of CPUs", "1.5"),
        ("limits: {cores: 1.5}", 1, "whole number", "2"),
        ("params: {x: .inf}", 1, "JSON has no such number", "quotes"),
        ("mounts: {./missing: /data}", 1, "nothing to mount", "relative"),
        ("mounts: {./data: data}", 1, "cannot be the target", "absolute"),
        ("mounts: {./data: /x/..}", 1, "cannot be the target", "below /"),
        ("mounts:\n  data: /d\n  train.py: /d/", 3, "/d is in two mounts", "Keep one"),
        ("indexes: example.org", 1, "not the address of an index", "https://"),
        ("\naxes: {blas: [mkl]}\nscenarios: [a]", 2, "this is a matrix file", "--matrix"),
    ],
)
def test_names_the_line_the_cause_and_the_fix(write, refusal, text, line, cause, fix):
    error = refusal(load_environment, write("e.yaml", text))
    assert error.what.startswith(f"e.yaml:{line}: ")
    assert cause in error.what
    assert fix in error.fix


def test_paths_are_relative_to_the_file(write, tmp_path):
    write("sub/project/setup.py")
    write("sub/a-1-py3-none-any.whl")
    text = "pip: [./project[fast], a-1-py3-none-any.whl]\nmounts: [../data:/data/:ro]"
    environment = load_environment(write("sub/e.yaml", text))
    assert environment.pip == (f"{tmp_path}/sub/project[fast]", f"{tmp_path}/sub/a-1-py3-none-any.whl")
    assert environment.mounts == {f"{tmp_path}/data": "/data"}
    assert load_environment(write("far/away/e.yaml", dump_environment(environment))) == environment


@pytest.mark.parametrize("name", ["venv", "./venv/", "venv/bin/python", "python"])
def test_an_interpreter_is_absolute_and_keeps_its_link(write, tmp_path, monkeypatch, name):
    python = tmp_path / "venv/bin/python"
    python.parent.mkdir(parents=True)
    python.symlink_to(sys.executable)
    monkeypatch.setenv("PATH", str(python.parent))
    assert load_environment(f"python:{name}").existing == Existing(kind="python", name=str(python))


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("python:./missing", "no interpreter at"),
        ("python:data", "holds no bin/python"),
        ("python:train.py", "not executable"),
        ("python:3.11-slim", "image:python:3.11-slim"),
        ("image:", "names no image"),
        ("image:Not A Tag", "not the name of an image"),
        ("missing.yaml", "there is no file missing.yaml"),
        ("data", "is a folder"),
        ("", "is empty"),
    ],
)
def test_refuses_an_env_that_is_not_there(write, refusal, text, words):
    assert words in str(refusal(load_environment, text))


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("envs/laptop.yaml", "laptop"),
        ("image:trainer:2", "trainer:2"),
        ("python:/opt/old/bin/python", "old"),
        ("python:/usr/bin/python3", "python3"),
    ],
)
def test_names_are_short(text, name):
    assert environment_name(text) == name


def test_dumps_only_what_is_not_default():
    environment = Environment(python="3.10", limits=Limits(memory=2 * 1024**3))
    assert dump_environment(environment) == "format: 1\npython: '3.10'\nlimits:\n  memory: 2g\n"


TEXT = st.text(st.characters(codec="utf-8", exclude_characters="\0\ufffd"), max_size=8) | st.sampled_from(
    ["1e3", "09", "0o7", "null", "~", "<<", "on", "3.10", "a\tb", "\u201cx\u201d", "a:1", "x[1]", "a\n\tb"]
)
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | TEXT,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXT, inner, max_size=3),
    max_leaves=5,
)
AT_LAUNCH = {
    "env": st.dictionaries(st.sampled_from(["A", "on", "null", "_1"]), TEXT),
    "params": st.dictionaries(TEXT, JSON, max_size=3),
    "network": st.booleans(),
    "limits": st.builds(
        Limits,
        cpus=st.none() | st.floats(0.01, 512),
        cores=st.none() | st.integers(1, 512),
        memory=st.none() | st.integers(6 * 1024**2, 2**45),
        shm=st.none() | st.integers(1, 2**45),
        gpus=st.integers(0, 8),
    ),
}
ENVIRONMENTS = st.builds(
    Environment, existing=st.just(Existing(kind="image", name="example.org:5000/a:1")), **AT_LAUNCH
) | st.builds(
    Environment,
    python=st.sampled_from([None, "3.10", "3.11.4"]),
    as_of=st.none() | st.dates(date(2015, 1, 1), date(2040, 1, 1)),
    blas=st.sampled_from([None, "none", "pip", "mkl"]),
    cuda=st.sampled_from([None, "12", "12.10"]),
    conda=st.sampled_from([(), ("numpy >=1.2,<2", "pytorch=*=cpu*")]),
    pip=st.sampled_from([(), ("ray[rllib]>=2,<3", "a; python_version<'3.9'", "null")]),
    base=st.sampled_from([None, "ubuntu:22.04"]),
    channels=st.sampled_from([("conda-forge",), ("mine", "conda-forge")]),
    indexes=st.sampled_from([(), ("https://example.org/simple",)]),
    **AT_LAUNCH,
)


@settings(derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck))
@given(ENVIRONMENTS)
def test_a_dump_loads_back_equal(write, environment):
    assert load_environment(write("e.yaml", dump_environment(environment))) == environment
