import json
import threading
from pathlib import Path

import pytest

from tests.faults.scene import LAUNCHES, until


def answers(*processes):
    outputs = [process.communicate() for process in processes]
    assert not any(process.returncode for process in processes), outputs
    return [json.loads(out) for out, _ in outputs]


def test_two_runs_take_turns_in_folders_of_their_own(scene):
    words = scene.matrix()
    both = answers(scene.start(*words, "--json"), scene.start(*words, "--json"))
    first, second = sorted(
        sorted(json.loads(trial)["started"] for trial in scene.trials(answer["run_dir"]).values())
        for answer in both
    )
    assert len(first) == len(second) == LAUNCHES and first[-1] < second[0]
    assert not scene.leftovers()


def test_resumes_of_a_living_run_wait_even_without_a_shared_turn_and_repeat_nothing(scene, tmp_path):
    running, waiting = scene.hanging("local"), []
    for turn in ("one", "other"):
        scene.variables["ENVLAG_TURN"] = str(tmp_path / turn)
        waiting.append(scene.start("run", "--resume", scene.run_dir, "--json"))
        assert "Waiting for another envlag" in waiting[-1].stderr.readline()
    running.kill()
    assert [answer["launches"] for answer in answers(*waiting)] == [LAUNCHES] * 2
    assert len(scene.trials(scene.run_dir)) == LAUNCHES and not scene.leftovers()


@pytest.mark.packages
@pytest.mark.parametrize("runtime", ["local"])
def test_two_runs_that_share_a_cache_but_no_turn_build_once(scene, unbuilt, tmp_path):
    def stall():
        stalled.set()
        go_on.wait(300)

    stalled, go_on = threading.Event(), threading.Event()
    unbuilt.faults.append(stall)
    first = scene.start(*unbuilt.words, "--json")
    until(stalled.is_set, first)
    scene.variables["ENVLAG_TURN"] = str(tmp_path / "turn")
    second = scene.start(*unbuilt.words, "--json")
    assert "Building" in second.stderr.readline()
    go_on.set()
    assert all(Path(answer["report"]).exists() for answer in answers(first, second))
    assert sum(path.endswith(".whl") for path in unbuilt.server.asked) == 1 and not scene.leftovers()
