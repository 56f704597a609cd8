import pytest

from envlag.config.matrices import load_matrix
from envlag.config.selection import select
from envlag.model.environment import Environment, Limits


@pytest.fixture
def matrix(write):
    return lambda text: load_matrix(write("m.yaml", f"{text}\nscenarios: train.py"))


def names(matrix):
    return [cell.name for cell in matrix.cells]


def test_loads_a_bundled_matrix_by_name(write, refusal):
    quick = load_matrix("quick")
    assert (quick.name, names(quick), quick.scenarios[0].name) == ("quick", ["pip", "netlib"], "kernels")
    assert "Did you mean `quick`" in refusal(load_matrix, "quik").fix


def test_without_axes_there_is_one_cell(matrix):
    loaded = matrix("budget: 10 minutes\ndescription: One.\nenvironment: {python: 3.10}\naxes:")
    assert [(cell.name, cell.environment) for cell in loaded.cells] == [
        ("default", Environment(python="3.10"))
    ]
    assert (loaded.budget, loaded.description) == (600, "One.")


@pytest.mark.parametrize(
    ("axes", "expected"),
    [
        ("blas: [MKL, none], python: 3.10", ["mkl", "none"]),
        ("blas: [netlib, pip], env.N: [2, ~]", ["netlib,N=2", "netlib,N=unset", "pip,N=2", "pip,N=unset"]),
        ("limits: {memory: [2GiB, 512m]}", ["memory=2g", "memory=512m"]),
        ("env: [{A: 1, B: 1}, {A: 2}]", ["A=1+B=1", "A=2"]),
        ("pip: [null, NumPy<2, [a, b]]", ["pip=unset", "numpy<2", "a+b"]),
        ("existing: [image:a:1, image:a:2]", ["a:1", "a:2"]),
        ("params.n: [1, 2], env.n: [1]", ["params.n=1", "params.n=2"]),
    ],
)
def test_cells_are_named_after_their_values(matrix, axes, expected):
    assert names(matrix(f"axes: {{{axes}}}")) == expected


def test_null_unsets_what_the_environment_sets(matrix):
    shared = "environment: {env: {A: 1}, params: {p: 1}, limits: {cpus: 1}, blas: mkl}"
    (cell,) = matrix(shared + "\naxes: {env.A: [~], params.p: [~], limits.cpus: [~], blas: [~]}").cells
    assert cell.environment == Environment()


def test_package_axes_add_and_replace_by_name(matrix):
    loaded = matrix("environment: {pip: [gym, Ray[tune]==1]}\naxes: {pip: [null, ray==2, [a, b]]}")
    assert [cell.environment.pip for cell in loaded.cells] == [
        ("gym", "Ray[tune]==1"),
        ("gym", "ray==2"),
        ("gym", "Ray[tune]==1", "a", "b"),
    ]


def test_an_environment_axis_lies_between_the_shared_one_and_other_axes(write):
    write("sub/a/e.yaml", "python: 3.9\nlimits: {cpus: 4, cores: 4}")
    write("sub/b/e.yaml", "python: 3.12")
    text = "environment: {python: 3.8, blas: mkl}\naxes: {limits.cpus: 1, environment: [a/e.yaml, b/e.yaml]}"
    loaded = load_matrix(write("sub/m.yaml", text + "\nscenarios: ../train.py"))
    assert names(loaded) == ["e-1", "e-2"]
    assert loaded.cells[0].environment == Environment(
        python="3.9", blas="mkl", limits=Limits(cpus=1, cores=4)
    )


def test_an_error_in_the_environment_file_points_into_it(write, matrix, refusal, tmp_path):
    write("e.yaml", "\nblas: fast")
    assert refusal(matrix, "environment: e.yaml").what.startswith(f"{tmp_path}/e.yaml:2: ")


def test_rules_match_however_a_value_is_spelled(matrix):
    loaded = matrix(
        "axes: {blas: [pip, mkl], limits.memory: [1g, 2g], env.N: [1]}\n"
        "exclude: [{blas: PIP, limits: {memory: 2GiB}}]\n"
        "include: [{blas: blis}, {name: again, blas: pip, limits.memory: 1g, env.N: 1}]\n"
        "baseline: {blas: MKL, limits.memory: 2048m, env.N: '1'}"
    )
    assert names(loaded) == ["mkl,memory=2g", "pip,memory=1g", "mkl,memory=1g", "blis", "again"]
    assert loaded.cells[0].axes == {"blas": "mkl", "limits.memory": "2g", "env.N": "1"}


@pytest.mark.parametrize("baseline", ["mkl", "MKL", "{blas: mkl}"])
def test_the_baseline_is_a_name_or_the_closest_match(matrix, baseline):
    loaded = matrix(f"axes: {{blas: [pip, mkl]}}\ninclude: {{blas: mkl, env.N: 1}}\nbaseline: {baseline}")
    assert names(loaded) == ["mkl", "pip", "mkl,N=1"]


def test_a_thousand_cells_load_and_more_are_refused(matrix, refusal):
    def axes(count):
        return "axes:" + "".join(f"\n  params.p{n}: {list(range(10))}" for n in range(count))

    assert len(set(names(matrix(axes(3))))) == 1000
    assert "the limit is 1,000" in refusal(matrix, axes(30)).what


TWO = "axes: {blas: [pip, mkl], env.N: [1, 2]}\n"


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        ("axis: {}", 1, "Did you mean `axes`"),
        ("python: 3.11", 1, "under `environment:`"),
        ("axes:\n  OMP_NUM_THREADS: [1]", 2, "env.OMP_NUM_THREADS"),
        ("axes:\n  limit.cpus: [1]", 2, "Did you mean `limits.cpus`"),
        ("axes:\n  blas: []", 2, "no values"),
        ("axes:\n  env.N: 1, 2", 2, "brackets"),
        ("axes:\n  blas:\n  - mkl\n  - MKL", 4, "identical cells"),
        ("axes:\n  limits.shm: [2g, 2GiB]", 2, "identical cells"),
        ("environment: image:a\naxes: {blas: [mkl]}", 2, "cannot go with `existing`"),
        ("environment: missing.yaml", 1, "there is no file"),
        (TWO + "exclude: [{blas: blis}]", 2, "matches no cell"),
        (TWO + "exclude: [{python: 3.9}]", 2, "not an axis"),
        (TWO + "exclude:\n- blas: pip\n- blas: mkl", 4, "every cell"),
        (TWO + "include: [{env.N: 1, blas: mkl}]", 2, "identical to cell `mkl,N=1`"),
        (TWO + "include:\n- {name: a, blas: blis}\n- {name: a}", 4, "two cells are named"),
        (TWO + "baseline: {blas: mkl}", 2, "mkl,N=1; mkl,N=2"),
        (TWO + "baseline: netlib", 2, "names no cell"),
        (TWO + "exclude: {blas: mkl}\nbaseline: {blas: mkl}", 3, "matches no cell"),
        ("budget: 0", 1, "above zero"),
    ],
)
def test_names_the_line_of_a_mistake(matrix, refusal, text, line, words):
    error = refusal(matrix, text)
    assert error.what.startswith(f"m.yaml:{line}: ")
    assert words in str(error)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "no scenarios"),
        ("python: 3.11\npip: [numpy]", "this is an environment file"),
        ("scenarios: [train.py, ./train.py]", "two scenarios are named `train`"),
        ("scenarios: [kernel]", "Did you mean `kernels`"),
        ("scenarios: [{name: a}]", "what to run"),
        ("scenarios: [{script: train.py, module: a}]", "cannot both"),
        ("scenarios: [{script: train.py, arg: a}]", "Did you mean `args`"),
    ],
)
def test_needs_scenarios_that_can_run(write, refusal, text, words):
    error = refusal(load_matrix, write("m.yaml", text))
    assert error.what.startswith("m.yaml:1: ")
    assert words in str(error)


def test_scenario_entries_override_what_they_name(write, tmp_path):
    text = "scenarios: [{scenario: kernels, name: big, params: {n: 9}}, {script: ../train.py}, {module: a.b}]"
    big, script, module = load_matrix(write("sub/m.yaml", text)).scenarios
    assert (big.name, big.params, big.phases) == ("big", {"n": 9, "m": 2}, True)
    assert (script.name, script.folder, script.script) == ("train", tmp_path, "train.py")
    assert (module.name, module.folder, module.module) == ("a.b", tmp_path / "sub", "a.b")


@pytest.mark.parametrize(
    ("only", "kept"),
    [
        (["mkl,N=2"], ["mkl,N=2"]),
        (["netlib,N=1,mkl,N=2"], ["mkl,N=2", "netlib,N=1"]),
        (["net*"], ["netlib,N=1", "netlib,N=2"]),
        (["MKL"], ["mkl,N=1", "mkl,N=2"]),
        (["blas=MKL,blas=netlib", "env.N=2"], ["mkl,N=2", "netlib,N=2"]),
        (["net*", "N=1"], ["netlib,N=1"]),
        (["pip,N=1"], []),
    ],
)
def test_only_keeps_the_matches_after_the_baseline(matrix, only, kept):
    loaded = matrix("axes: {blas: [pip, mkl, netlib], env.N: [1, 2]}")
    assert names(select(loaded, only)) == ["pip,N=1", *kept]
    assert select(loaded, []) == loaded


def test_only_reads_values_that_hold_commas_and_brackets(matrix):
    loaded = matrix("axes: {pip: [a, ray[tune]>=1,<2], limits.memory: [1g, 2g]}")
    assert names(select(loaded, ["pip=Ray[tune]>=1,<2,memory=2GiB"])) == [names(loaded)[0], names(loaded)[3]]
    for name in names(loaded)[1:]:
        assert names(select(loaded, [name]))[1:] == [name]


def test_only_does_not_take_a_list_of_values_for_a_name(matrix):
    loaded = matrix("axes: {env.A: [1, 2], env.B: [1, 2]}")
    assert names(select(loaded, ["A=2,B=1,B=2"])) == ["A=1,B=1", "A=2,B=1", "A=2,B=2"]


@pytest.mark.parametrize("only", [["blis"], ["blas=mkl,typo"], ["python=3.9"], ["blas=mkl", "N=2"]])
def test_only_without_a_match_lists_the_cells(matrix, refusal, only):
    error = refusal(select, matrix(TWO + "exclude: {blas: mkl, env.N: 2}"), only)
    assert error.fix.endswith("pip,N=1\n  pip,N=2\n  mkl,N=1")
