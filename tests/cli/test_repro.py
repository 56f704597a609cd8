import json
import socket
from pathlib import Path

import pytest

from tests.bare import PYTHON

HERE = {"existing": f"python:{PYTHON}"}
SCRIPT = """
from envlag_trial import fact, params
assert params()["cost"], "it broke"
fact("mode", params().get("mode", "/home/someone/eager"))
print("cost", params()["cost"] * params()["scale"])
"""


def claim(name, cell, **keys):
    return {"id": name, "says": f"<{name}> | so.", "scenario": "train", "cell": cell, **keys}


@pytest.fixture
def thread(shell):
    def write(*claims, **keys):
        cells = {"fast": 1, "slow": 5, "broken": 0}
        include = [{"name": name, "params.cost": cost} for name, cost in cells.items()]
        include.append({"name": "gpu", "limits.gpus": 99})
        scenario = {"script": "train.py", "cost": r"cost (\d+)", "phases": True, "params": {"scale": 1}}
        shell.write("train.py", SCRIPT)
        shell.write("matrix.yaml", {"environment": HERE, "include": include, "scenarios": [scenario]})
        shell.write("thread.yaml", {"source": "A forum", "claims": list(claims), **keys})
        return "repro", "--thread", ".", "--runtime", "local"

    return write


@pytest.mark.fast
def test_each_claim_gets_its_status_in_every_format(shell, thread):
    command = thread(
        claim("1", "slow", against="fast", at_least=3, at_most=8, reported="5x"),
        claim("2", "slow", at_least=50, built_in="The size is ours."),
        claim("3", "slow", against="fast", at_least=20),
        claim("4", "gpu", metric="gpu", at_most="5%"),
        {"id": "5", "says": "It crashes.", "skip": "No detail is given."},
        claim("6", "fast", metric="fact:mode", equals="traced"),
        explanation=[{"says": "Borne out.", "holding": 1, "refuted": 3}, {"says": "Untested.", "holding": 4}],
        remedies=[claim("mend", "fast", against="slow", at_most=0.5)],
        full={"train": {"params": {"scale": 10}}},
    )
    answer = shell.json(*command, "--full", "--fail-on", "not_reproduced", code=4)
    claims = answer["claims"]
    assert [each["status"] for each in claims] == [
        *("reproduced", "mechanism_shown", "not_reproduced", "skipped", "skipped", "not_reproduced")
    ]
    assert (claims[0]["reported"], claims[0]["value"], claims[0]["interval"]) == ("5x", 5, [5, 5])
    assert "gpus: 99" in claims[3]["reason"] and claims[3]["measured"] is None
    assert answer["explanation"] == ["Borne out."] and answer["remedies"][0]["status"] == "reproduced"
    assert answer["launches"] == 6
    for name in ("report.html", "report.md"):
        text = (Path(answer["run_dir"]) / name).read_text()
        assert all(part in text for part in ("3x to 8x", "No detail is given.", "Borne out.", "&lt;mend"))
        assert "Untested." not in text and "someone" not in text
    assert "holds if: 3x to 8x" in shell.run("report")[0]


def test_a_short_budget_is_inconclusive_and_resuming_keeps_the_stated_range(shell, thread):
    command = thread(claim("1", "slow", against="fast", at_least=3))
    first = shell.json(*command, "--budget", "1ms")
    assert first["claims"][0]["status"] == "inconclusive" and first["out_of_budget"]
    assert "repro --resume" in shell.run("report")[0]
    before = shell.trials(first["run_dir"])
    thread(claim("1", "slow", against="fast", at_least=30))
    (Path(first["run_dir"]) / "trials/0004.json").unlink()  # as if cut off in the middle of the round
    second = shell.json(
        "repro", "--resume", first["run_dir"], "--budget", "5m", "--fail-on", "slower", code=4
    )
    assert second["claims"][0]["status"] == "reproduced" and second["launches"] == 6
    after = shell.trials(first["run_dir"])
    assert after["0001.json"] == before["0001.json"] and json.loads(after["0004.json"])["round"] == 2


def test_a_failed_cell_or_a_missing_figure_is_never_a_result(shell, thread):
    command = thread(claim("1", "broken", at_most=1), claim("2", "fast", metric="fact:speed", at_most=1))
    answer = shell.json(*command, code=3)
    assert [each["status"] for each in answer["claims"]] == ["inconclusive"] * 2 and answer["launches"] == 2
    assert "failed" in answer["claims"][0]["reason"] and "`fact:speed`" in answer["claims"][1]["reason"]


def test_a_new_thread_runs_as_it_is_and_is_never_overwritten(shell):
    matrix = Path(shell.json("repro", "--new", "mine")["folder"]) / "matrix.yaml"
    matrix.write_text(matrix.read_text().replace('{python: "3.11"}', json.dumps(HERE)))
    answer = shell.json("repro", "--thread", "mine", "--budget", "1ms", "--runtime", "local")
    assert answer["controls"][0]["status"] == "reproduced"
    assert "exists already" in shell.run("repro", "--new", "mine", code=2)[1]


def test_an_input_is_read_only_and_kept_on_resuming_and_its_absence_names_the_flag(shell):
    script = """
import os
from envlag_trial import params
path = params().get("table")
assert not path or os.statvfs(path).f_flag & os.ST_RDONLY
print("cost", open(path).read() if path else 1)
"""
    entry = {"script": shell.write("train.py", script), "cost": r"cost (\d+)", "phases": True}
    include = [{"name": "other", "env.OTHER": "1"}]
    scenarios = [entry, entry | {"name": "reads"}]
    shell.write("matrix.yaml", {"environment": HERE, "include": include, "scenarios": scenarios})
    claims = [claim("1", "other", scenario="reads", at_least=7), claim("2", "default", at_most=1)]
    inputs = {"table": {"says": "a table of costs", "scenarios": "reads"}}
    shell.write("thread.yaml", {"source": "A forum", "inputs": inputs, "claims": claims})
    command = "repro", "--thread", ".", "--runtime", "local", "--budget", "1ms"

    without = shell.json(*command)
    first = without["claims"][0]
    assert first["status"] == "skipped" and "`--input table=PATH` (a table of costs)" in first["reason"]
    assert first["expected"] == {"at_least": 7} and without["inputs"] == {"table": None}
    assert "--input table=PATH" in (Path(without["run_dir"]) / "report.html").read_text()

    begun = shell.json(*command, "--input", f"table={shell.write('my table', '8')}")
    resumed = shell.json("repro", "--resume", begun["run_dir"], "--budget", "5m")
    assert [(each["status"], each["value"]) for each in resumed["claims"]] == [
        ("reproduced", 8),
        ("reproduced", 1),
    ]
    shell.write("my table", "99")
    assert "has changed" in shell.run("repro", "--resume", begun["run_dir"], code=2)[1]


def test_only_the_pairs_that_claims_name_need_packages(shell):
    entry = {"script": shell.write("train.py", "print('cost 1')"), "cost": r"cost (\d+)", "phases": True}
    scenarios = [entry, entry | {"name": "learn", "needs": ["not-installed"]}]
    include = [{"name": "gpu", "limits.gpus": 99}]
    shell.write("matrix.yaml", {"environment": HERE, "include": include, "scenarios": scenarios})
    claims = [claim("1", "default", at_most=1), claim("2", "gpu", scenario="learn", at_most=1)]
    shell.write("thread.yaml", {"source": "A forum", "claims": claims})
    answer = shell.json("repro", "--thread", ".", "--runtime", "local", "--budget", "1ms")
    assert [each["name"] for each in answer["skipped"]] == ["gpu"] and answer["launches"] == 2


@pytest.mark.engine
@pytest.mark.packages
def test_a_claim_whose_base_cannot_be_pulled_is_skipped(shell):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        absent = {"name": "absent", "python": "3.11", "base": f"127.0.0.1:{deaf.getsockname()[1]}/absent:1"}
        shell.write("matrix.yaml", {"include": [absent], "scenarios": [shell.write("train.py", "")]})
        shell.write("thread.yaml", {"source": "A forum", "claims": [claim("1", "absent", at_most=1)]})
        answer = shell.json("repro", "--thread", ".", "--runtime", "docker")
    assert answer["claims"][0]["status"] == "skipped" and not answer["failed"]
    assert "cannot be pulled" in answer["claims"][0]["reason"]
