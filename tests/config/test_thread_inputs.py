import pytest
import yaml

from envlag.config.thread_inputs import check_unchanged
from envlag.config.threads import load_thread
from envlag.model.errors import BadInput

MATRIX = """
axes: {blas: [openblas, mkl]}
include: [{name: large, params.size: 9}]
scenarios: [numpy-kernels, ppo-linalg]
"""
CLAIMS = [
    {"id": 1, "says": "So.", "scenario": "numpy-kernels", "cell": "openblas", "at_most": 1},
    {"id": 2, "says": "So.", "scenario": "ppo-linalg", "cell": "mkl", "at_most": 1},
]
GAME = {"says": "a game.", "scenarios": "ppo-linalg", "with_folder": True}


@pytest.fixture
def load(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "build").mkdir()
    for name in ("build/game", "build/other", "build/level"):
        (tmp_path / name).write_text(name)

    def load(*typed, inputs=None, **keys):
        inputs = {"game": GAME | keys} if inputs is None else inputs
        thread = {"source": "A forum", "claims": CLAIMS, "inputs": inputs}
        (tmp_path / "thread.yaml").write_text(yaml.safe_dump(thread))
        (tmp_path / "matrix.yaml").write_text(MATRIX)
        return load_thread(".", inputs=typed)

    return load


def test_without_its_input_a_scenario_and_its_cells_are_left_out(load):
    thread, matrix = load()
    assert matrix.pairs == {"numpy-kernels": ("openblas",)} and len(matrix.cells) == 1
    assert thread.unmet("ppo-linalg") == "It needs `--input game=PATH` (a game)."


@pytest.mark.parametrize(
    ("keys", "host", "target", "param"),
    [
        ({}, "build", "/inputs/game", "/inputs/game/game"),
        ({"with_folder": False}, "build/game", "/inputs/game/game", "/inputs/game/game"),
        ({"with_folder": False, "at": "/srv/"}, "build/game", "/srv/game", "/srv/game"),
    ],
)
def test_an_input_reaches_only_its_own_scenarios_and_cells(load, tmp_path, keys, host, target, param):
    (tmp_path / "link").symlink_to("build/game")
    _, matrix = load("game=link", **keys)
    assert [cell.environment.mounts for cell in matrix.cells] == [{}, {str(tmp_path / host): target}]
    assert [scenario.params.get("game") for scenario in matrix.scenarios] == [None, param]


def test_two_inputs_from_one_folder_share_its_mount(load):
    _, matrix = load("game=build/game", "other=build/other", inputs={"game": GAME, "other": GAME})
    assert list(matrix.cells[1].environment.mounts.values()) == ["/inputs/game"]
    assert matrix.scenarios[1].params["other"] == "/inputs/game/other"


@pytest.mark.parametrize(
    ("typed", "keys", "said"),
    [
        (["build/game"], {}, "Write NAME=PATH. The inputs are: game"),
        (["game="], {}, "Write NAME=PATH"),
        (["gmae=build/game"], {}, "Did you mean `game`"),
        (["game=nowhere"], {}, "does not exist"),
        (["game=build"], {}, "is a folder"),
        (["game=build/game", "game=build/other"], {}, "given twice"),
        (["game=build/game"], {"inputs": {}}, "takes no input"),
        ([], {"scenarios": ["numpy-kernels", "ppo-linalg"]}, "`--input game=PATH`"),
        ([], {"scenarios": None}, "`scenarios` is missing"),
        ([], {"scenarios": "ppo"}, "which is unknown"),
        ([], {"says": None}, "`says` is missing"),
        ([], {"at": "data"}, "absolute path"),
        ([], {"at": "/data/.."}, "absolute path"),
        ([], {"folder": True}, "with_folder"),
        ([], {"inputs": {"a=b": GAME}}, "cannot name an input"),
        ([], {"inputs": {"size": GAME}}, "would hide this input"),
        (
            ["a=build/game", "b=thread.yaml"],
            {"inputs": {name: GAME | {"at": "/srv"} for name in "ab"}},
            "/srv is in two mounts",
        ),
    ],
)
def test_a_mistake_names_its_cause(load, typed, keys, said):
    with pytest.raises(BadInput) as caught:
        load(*typed, **keys)
    assert said in str(caught.value)


def test_a_run_resumes_only_with_the_inputs_that_it_began_with(load, tmp_path, monkeypatch):
    monkeypatch.setenv("ENVLAG_RESULTS", str(tmp_path / "build/results"))
    stored = load("game=build/game")[0].inputs
    (tmp_path / "build/results").mkdir()
    (tmp_path / "build/results/plan.json").touch()
    check_unchanged(stored, ["game=./build/game"], "run")
    with pytest.raises(BadInput, match="was run with `--input game="):
        check_unchanged(stored, ["game=build/other"], "run")
    with pytest.raises(BadInput, match="was run without `--input game`"):
        check_unchanged(load()[0].inputs, ["game=build/game"], "run")
    (tmp_path / "build/level").write_text("built again")
    with pytest.raises(BadInput, match="has changed or moved"):
        check_unchanged(stored, [], "run")
