import os
import signal
import time
from pathlib import Path

import pytest
import yaml

TRAIN = """
import os, sys
workers = int(sys.argv[1])
if workers == 8:
    sys.exit("no room for 8 workers")
print("cost", (4 / workers) * (0.5 if os.environ.get("OMP_NUM_THREADS") == "1" else 1))
"""
COST = ("--cost", r"cost (\S+)")


def advise(shell, script=TRAIN, **keys):
    env, scenario = shell.here("laptop.yaml", **keys), shell.write("train.py", script)
    return "advise", "--env", env, "--scenario", scenario, *COST


@pytest.mark.fast
def test_advises_what_was_confirmed_and_never_what_failed(shell):
    vary = ("--args", "{workers}", "--vary", "workers=1,4,8", "--vary", "threads=1")
    answer = shell.json(*advise(shell, env={"KEPT": "yes"}), *vary, "--fail-on", "faster", code=4)
    assert (answer["outcome"], answer["verdict"], round(answer["ratio"], 3)) == ("change", "faster", 0.125)
    assert [(each["name"], each["after"]) for each in answer["changes"]] == [
        ("workers", "4"),
        ("threads", "1"),
    ]
    assert answer["commands"][0].startswith("export OMP_NUM_THREADS=1 ")
    dropped = [each for each in answer["tried"] if each["dropped"]]
    assert dropped and all("no room for 8 workers" in each["dropped"] for each in dropped)
    assert not answer["failed"] and answer["launches"] == len(shell.trials(answer["run_dir"]))

    written = yaml.safe_load(Path(answer["environment"]).read_text())
    assert written["env"].items() >= {"KEPT": "yes", "OMP_NUM_THREADS": "1"}.items()
    for report in ("report.html", "report.md"):
        text = Path(answer["run_dir"], report).read_text()
        assert "8.0x faster than laptop" in text and "no room for 8 workers" in text

    # Killed outright, it has its trials and no result.
    Path(answer["run_dir"], "result.json").unlink()
    assert "8.0x faster than laptop" in shell.run("report", "--run", answer["run_dir"])[0]


def test_a_declared_parameter_that_changes_learning_is_opt_in_and_flagged(shell):
    words = advise(shell, "from envlag_trial import params\nprint('cost', 1 / params()['size'])")
    declared = {"params": {"size": 1}, "vary": {"size": {"values": [4], "changes_learning": True}}}
    shell.write("scenario.yaml", declared)
    words = (*words[:4], ".", *COST, "--keep", "threads")
    answer = shell.json(*words)
    assert (answer["outcome"], answer["launches"]) == ("no_change", 0)
    assert "--change-learning" in answer["left_out"][0]
    out, _ = shell.run(*words, "--change-learning")
    assert "size: 1 -> 4 (changes what is learned)" in out and "params: {size: 4}" in out


def test_a_winner_that_fresh_trials_do_not_bear_out_is_not_advised(shell):
    # Its luck lasts for as long as no trial has been stored with a round.
    lucky = f"""
import os, pathlib
trials = pathlib.Path({os.environ["ENVLAG_RESULTS"]!r}).glob("*/trials/*.json")
confirming = any('"sample"' in trial.read_text() for trial in trials)
print("cost", 0.8 if "MODE" in os.environ and not confirming else 1)
"""
    answer = shell.json(*advise(shell, lucky), "--vary", "MODE=b", "--keep", "threads")
    assert (answer["outcome"], answer["changes"], answer["environment"]) == ("no_change", [], None)
    assert "MODE=b looked best in the search, but fresh trials did not confirm" in answer["answer"]


def test_a_change_that_helped_only_in_the_search_is_dropped(shell):
    script = f"""
import os, pathlib
trials = pathlib.Path({os.environ["ENVLAG_RESULTS"]!r}).glob("*/trials/*.json")
confirming = any('"sample"' in trial.read_text() for trial in trials)
print("cost", (0.5 if "GOOD" in os.environ else 1) * (0.93 if "IDLE" in os.environ and not confirming else 1))
"""
    answer = shell.json(*advise(shell, script), "--vary", "GOOD=1", "--vary", "IDLE=1", "--keep", "threads")
    assert answer["tried"][0]["settings"] == {"GOOD": "1", "IDLE": "1"}
    assert (answer["commands"], answer["ratio"]) == (["export GOOD=1"], pytest.approx(0.5))
    assert yaml.safe_load(Path(answer["environment"]).read_text())["env"] == {"GOOD": "1"}


def test_a_setting_under_which_the_script_does_less_never_wins(shell):
    script = """
import os
for step in range(2 if os.environ.get("MODE") == "short" else 10):
    print("step", step)
print("cost", {"short": 0.2, "good": 0.5}.get(os.environ.get("MODE"), 1))
"""
    words = (*advise(shell, script), "--vary", "MODE=short,good", "--keep", "threads")
    answer = shell.json(*words)
    assert answer["commands"] == ["export MODE=good"]
    (dropped,) = (each for each in answer["tried"] if each["dropped"])
    assert dropped["settings"] == {"MODE": "short"} and '"step 1"' in dropped["dropped"]
    assert shell.json(*words, "--same-work")["commands"] == ["export MODE=short"]


def test_a_spent_budget_advises_nothing_and_can_be_resumed(shell):
    words = (*advise(shell), "--args", "1", "--vary", "threads=1")
    first = shell.json(*words, "--budget", "1ms", "--fail-on", "inconclusive", code=4)
    assert (first["outcome"], first["changes"]) == ("inconclusive", []) and first["out_of_budget"]
    kept = shell.trials(first["run_dir"])
    _, error = shell.run("advise", "--resume", first["run_dir"], "--vary", "threads=2", code=2)
    assert "another search" in error
    second = shell.json("advise", "--resume", first["run_dir"], "--budget", "5m")
    assert second["outcome"] == "change" and shell.trials(first["run_dir"]).items() > kept.items()


def test_ctrl_c_keeps_the_trials_and_advises_nothing(shell):
    hangs = "import os, time\ntime.sleep(600 * ('MODE' in os.environ))\nprint('cost 1')"
    process = shell.start(*advise(shell, hangs), "--vary", "MODE=b", "--keep", "threads")
    next(line for line in process.stderr if "laptop: cost" in line)
    time.sleep(0.5)
    process.send_signal(signal.SIGINT)
    out, _ = process.communicate()
    assert process.returncode == 130 and "No change is advised." in out and "advise --resume" in out


def test_a_starting_point_that_fails_is_a_failure(shell):
    answer = shell.json(*advise(shell), "--args", "8", code=3)
    assert (answer["outcome"], answer["launches"]) == ("inconclusive", 1)
    assert "no room for 8 workers" in answer["failed"][0]["reason"]


def test_resuming_gives_a_starting_point_that_failed_another_go(shell):
    mended = shell.folder / "mended"
    script = f"import os\nassert os.path.exists({str(mended)!r})\nprint('cost', 2 - ('MODE' in os.environ))"
    first = shell.json(*advise(shell, script), "--vary", "MODE=b", "--keep", "threads", code=3)
    mended.touch()
    second = shell.json("advise", "--resume", first["run_dir"])
    assert (second["outcome"], second["failed"]) == ("change", [])
