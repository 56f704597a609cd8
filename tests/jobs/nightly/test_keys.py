"""What ties a cell's nights together: its key in the state, and the digests that records hold."""

import json
from hashlib import sha256
from pathlib import Path

import pytest

from envlag.config.matrices import load_matrix
from envlag.jobs.history.stages import history
from envlag.jobs.nightly import stages
from envlag.jobs.nightly.scenarios import code_of
from envlag.jobs.nightly.settings import Settings
from envlag.jobs.nightly.state import accept
from envlag.measure.options import Options
from envlag.model.lock import Lock
from envlag.model.night import CellNight, ScenarioNight
from envlag.model.nightly import CellOutcome, Known, Snapshot
from envlag.model.progress import Progress
from envlag.model.scenario import Scenario
from envlag.store import baselines
from envlag.store.baselines import Baselines

A, B, C = (f"hunter2{letter * 8}" for letter in "abc")
COSTS = {A: 1.0, B: 2.0, C: 3.0}
STORED = Path(__file__).parents[2] / "store/format-1"


class Nights:
    """Real nights of a matrix whose cells only pretend to measure. Each is told by its variable TOKEN."""

    def __init__(self, folder):
        self.folder, self.state = folder, folder / "state"
        (folder / "work.py").touch()

    def matrix(self, axes):
        (self.folder / "m.yaml").write_text(json.dumps({"axes": axes, "scenarios": ["work.py"]}))
        return load_matrix(str(self.folder / "m.yaml"))

    def measure(self, axes, python="3.11.0"):
        """Gives each cell's token -> those of the accepted lock and the known regressions it got."""
        given = {}

        def work(jobs, _):
            for job in jobs:
                token, lock = job.cell.environment.env["TOKEN"], Lock(platform="linux-64", python=python)
                tonight = Snapshot(day=job.day, environment=job.cell.environment, lock=lock)
                earlier = [*filter(None, [job.accepted]), *(known.slow for known in job.known)]
                given[token] = [each.environment.env["TOKEN"] for each in earlier]
                accepted = (job.accepted or tonight).identity
                alarm = Known(
                    scenario="work", metric="time", code="", accepted=accepted, slow=tonight, since=job.day
                )
                timed = ScenarioNight(scenario="work", status="unchanged", cost=COSTS[token])
                record = CellNight(cell=job.cell.name, accepted=accepted, scenarios=(timed,))
                yield CellOutcome(record=record, tonight=tonight, known=(alarm,))

        settings = Settings(self.matrix(axes), Options(runtime="local"), self.state)
        self.answer = stages.measure_night(settings, Progress(), work)
        return given

    def measure_as_released(self, axes):
        """Which kept each cell under its name, and recorded no key."""
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(baselines, "_telling", lambda cell: {})
            self.measure(axes)
        for file in self.state.glob("m/nights/*.json"):
            record = json.loads(file.read_text())
            record["cells"] = [{k: v for k, v in cell.items() if k != "key"} for cell in record["cells"]]
            file.write_text(json.dumps(record))

    def trends(self, *only):
        trends = history(str(self.state), "", only, [], "", "").trends
        return {trend["cell"]: [night["cost"] for night in trend["nights"]] for trend in trends}


@pytest.fixture
def nights(tmp_path):
    return Nights(tmp_path)


def variable(_, *tokens):
    return {"env.TOKEN": list(tokens)}


def group(_, *tokens):
    return {"env": [{"TOKEN": token, "MODE": "a"} for token in tokens]}


def namesake_files(folder, *tokens):
    for token in tokens:
        (folder / token[-1]).mkdir(exist_ok=True)
        (folder / token[-1] / "env.yaml").write_text(f"env: {{TOKEN: {token}}}")
    return {"environment": [f"{token[-1]}/env.yaml" for token in tokens]}


@pytest.mark.parametrize("axes", [variable, group, namesake_files])
@pytest.mark.parametrize("first", [Nights.measure, Nights.measure_as_released])
def test_cells_that_are_numbered_by_their_place_never_swap_their_state(nights, axes, first):
    first(nights, axes(nights.folder, A, B))
    assert nights.measure(axes(nights.folder, C, B, A)) == {C: [], B: [B, B], A: [A, A]}
    assert ["afresh" in "".join(cell.notes) for cell in nights.answer.cells] == [True, False, False]
    assert nights.measure(axes(nights.folder, A, C)) == {A: [A, A], C: [C, C]}
    trends = nights.trends()
    assert sorted(trends.values()) == [[1, 1, 1], [2, 2], [3, 3]]
    assert [name for name in trends if name.endswith("-1")] == [nights.answer.cells[0].cell]
    assert nights.trends("*-1") == {nights.answer.cells[0].cell: [1, 1, 1]}


def test_the_last_cell_left_keeps_its_own_state(nights):
    nights.measure_as_released({"env.TOKEN": [A, B]})
    assert nights.measure({"env.TOKEN": [B]}) == {B: [B, B]}
    assert nights.measure({"env.TOKEN": [C]}) == {C: []}


def test_an_edit_that_leaves_the_name_alone_is_still_measured(nights):
    nights.measure({"env.TOKEN": [A, B], "env.MODE": ["old"]})
    assert nights.measure({"env.TOKEN": [B, A], "env.MODE": ["new"]}) == {A: [A, A], B: [B, B]}


@pytest.mark.parametrize("last", [Nights.measure, Nights.measure_as_released])
def test_accepting_moves_the_lock_of_the_cell_that_is_meant(nights, last):
    nights.measure_as_released({"env.TOKEN": [A, B]})
    last(nights, {"env.TOKEN": [B, A]})
    matrix = nights.matrix({"env.TOKEN": [A, B]})
    accept(matrix, nights.state)
    state = Baselines(baselines.State.of(nights.state, "m"))
    assert [state.accepted(state.key(cell)).environment.env["TOKEN"] for cell in matrix.cells] == [A, B]


def test_a_name_whose_number_is_its_own_stays_the_key(nights):
    cells = nights.matrix({"env.MODEL": ["net-1", "net-2"]}).cells
    state = Baselines(baselines.State.of(nights.state, "m"))
    assert list(map(state.key, cells)) == ["MODEL=net-1", "MODEL=net-2"]


def test_no_shared_file_or_name_holds_the_secret_or_its_plain_hash(nights):
    nights.measure_as_released({"env.TOKEN": [A, B]})
    nights.measure({"env.TOKEN": [A, B]})
    files = [file for file in nights.state.rglob("*") if file.is_file()]
    shared = [file.read_text() for file in files if file.parent.name not in ("accepted", "latest")]
    text = "".join([*map(str, files), *shared, nights.answer.to_json()])
    assert "hunter2" not in text and sha256(A.encode()).hexdigest()[:8] not in text


def test_the_identities_of_released_locks_are_what_released_nights_recorded():
    state = Baselines(baselines.State.of(STORED / "nightly", "nights"))
    *_, (cell,) = (night.cells for night in state.state.nights())
    assert (state.accepted("default").identity, state.latest("default").tonight.identity) == (
        cell.accepted,
        cell.lock,
    )


@pytest.mark.parametrize("same_work", [False, True])
def test_a_scenarios_digest_is_the_released_one(tmp_path, same_work):
    (tmp_path / "work.py").write_text("print(1)\n")
    keys = {
        "args": ("-n", "1"),
        "params": {"size": 2},
        "cost": r"cost (\S+)",
        "count": 2,
        "same_work": same_work,
    }
    assert code_of(Scenario(name="work", folder=tmp_path, script="work.py", **keys)) == "cbdb1a7532cf0690"
