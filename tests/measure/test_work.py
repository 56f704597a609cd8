"""Whether a launch did less work, from what it printed and how it ended."""

from datetime import UTC, datetime

import pytest

from envlag.measure import work
from envlag.model.trial import Outcome, Phase, Trial


def trial(cell, log, wall=1.0, **keys):
    outcome = Outcome(**{"ending": "done", "exit_code": 0, "exit_at": "", "wall": wall, "cost": wall} | keys)
    where = {"number": 1, "scenario": "s", "cell": cell, "purpose": "sample", "started": datetime.now(UTC)}
    return Trial(elapsed=wall, outcome=outcome, printed=work.printed(log), **where)


def lines(template, count, stride=1):
    return "".join(template.format(n * stride, 1 / (n + 1)) + "\n" for n in range(count))


def judged(whole, quick, wall=0.2, **keys):
    found = work.unequal([(trial("a", whole), trial("b", quick, wall, **keys))] * 2)
    assert found == work.unequal([(trial("b", quick, wall, **keys), trial("a", whole))] * 2)
    return found and ("less" if found.sure else "doubt")


STEPS = lines("step {}", 5)
BAR = "  0%|   | 0/50 [00:00<?, ?it/s]\r 20%|#  | 10/50 [00:01<00:04, 9.9it/s]\r"
TRACEBACK = 'Traceback (most recent call last):\n  File "s.py", line 2\n    train()\nKeyError: 3\n'


@pytest.mark.parametrize(
    ("whole", "quick", "keys"),
    [
        (STEPS, "ImportError: No module named 'x' - skipping training", {}),
        (STEPS + "done", "no backend, skipping\ndone", {}),
        ("done", "could not read the data, nothing to do", {}),
        ("", "No module named 'torch'", {}),
        ("", TRACEBACK, {}),
        (STEPS, "", {}),
        ("loading\nchecksum 9912", "loading", {}),
        (STEPS + "done", lines("step {}", 2) + "done", {}),
        (
            lines("12:00:01 INFO epoch {} loss {:.3f}", 9, 10),
            lines("12:03:44 INFO epoch {} loss {:.3f}", 1),
            {},
        ),
        (lines("INFO epoch {}", 4), "WARNING no GPU found, exiting", {}),
        (lines("{}", 9), lines("{}", 3), {}),
        (BAR + "100%|###| 50/50 [00:05<00:00, 9.9it/s]", BAR, {}),
        ("processed 20,000 rows in 3 s", "processed 0 rows in 0 s", {}),
        ("", "", {"exit_at": "s.py:4"}),
        ("start\n42.5", "start", {"exit_at": "s.py:4"}),
        (STEPS + "bye", "bye", {"missing_imports": ("x",)}),
        ("start\nmean 0.25", "start", {"missing_imports": ("x",)}),
        (STEPS + "test accuracy 0.91\ndone", STEPS + "done", {}),
        (STEPS + "done", "Found a checkpoint, already trained\ndone", {}),
        (STEPS + "done", "torch missing, continuing without it\ndone", {}),
        ("loading\nfitting\nwrote out.csv", "loading", {}),
        ("rmse 0.31", "please install scipy", {}),
        ("INFO start\nINFO rmse 0.3", "INFO start\nWARNING scipy not installed, skipping fit", {}),
        ("loaded 100000 rows\ndone", "loaded 100 rows\ndone", {}),
        (lines("[{}] train-rmse:{:.3f}", 50), lines("[{}] train-rmse:{:.3f}", 10), {}),
        (lines("{}% complete", 10, 10), lines("{}% complete", 3, 10), {}),
    ],
)
def test_a_quicker_side_that_stopped_short_did_less(whole, quick, keys):
    assert judged(whole, quick, **keys) == "less"


NOISES = [
    "/opt/a/lib/x.py:3: DeprecationWarning: could not parse, skipping\n  warn('done')\n",
    "W0000 00:17.1 gpu_device.cc:2] Cannot dlopen some GPU libraries. Skipping registering GPU devices\n",
    lines("[debug] step {} cache miss", 30),
    lines("log line {}", 40),
    lines("INFO:lib:loaded chunk {}", 7),
    "libGL error: failed to load driver: swrast\n",
    "using 4 threads\nrun id 9f8e7d6c5b4a\n",
    "".join(f"noise {chr(97 + n % 26)}{chr(97 + n // 26)}\n" for n in range(400)),
]


@pytest.mark.parametrize("noise", NOISES, ids=range(len(NOISES)))
@pytest.mark.parametrize("output", ["", "done\n", STEPS, STEPS + "took 1.2 s\n"], ids=range(4))
def test_log_noise_on_either_side_blocks_nothing(noise, output):
    for noisy in (noise + output, output + noise):
        assert judged(noisy, output) != "less" and judged(output, noisy) != "less"


@pytest.mark.parametrize(
    ("whole", "quick", "keys"),
    [
        ("backend: numpy\nresult 3", "backend: numba\nresult 3", {}),
        ("mode slow done", "mode fast done", {}),
        (STEPS, "ujson not found, falling back to json\n" + STEPS, {}),
        (lines("heartbeat {}", 9) + "done", lines("heartbeat {}", 2) + "done", {}),
        (lines("step {}", 9, 110) + "done", lines("step {}", 3, 400) + "done", {}),
        ("done at 100 steps/s", "done at 10 steps/s", {}),
        (lines("step {}/9 4.0s/it", 9), lines("step {}/9 2.0it/s", 9), {}),
        ("total 1 min 3 s", "total 900 ms", {}),
        ("sum 12", "sum 12", {"exit_at": "s.py:4"}),
        (STEPS, lines("step {}", 2), {"exit_code": None}),
        ("42", "42\nujson not installed; using json", {}),
        (STEPS, "wandb not installed, skipping logging\n" + STEPS, {}),
        (STEPS + "wandb: Run finished", STEPS, {}),
        (STEPS, STEPS + "Exception ignored in: <function close>\n" + TRACEBACK, {}),
        ("Loaded cuDNN successfully\n" + STEPS, "No GPU. Could not find any device\n" + STEPS, {}),
        (lines("worker {} took 100 items", 8) + "done", lines("worker {} took 400 items", 2) + "done", {}),
        ("start\nloss 0.3", "start\nmean squared error 0.3", {}),
        ("done: brave-otter", "done: calm-yak", {}),
    ],
)
def test_the_same_work_may_print_otherwise(whole, quick, keys):
    assert judged(whole, quick, **keys) is None


def test_what_proves_nothing_is_only_noted():
    assert judged("", "", missing_imports=("x",)) == "doubt"
    assert judged("0.25", "") == "doubt"
    assert judged(STEPS + "done", "done", wall=0.3) == "doubt"
    assert judged(STEPS + "accuracy 0.9", "accuracy 0.9", wall=0.01) == "doubt"
    assert judged(STEPS + "peak 300 MB", STEPS, missing_imports=("psutil",)) == "doubt"
    assert judged(BAR + "result 3", "result 3", missing_imports=("tqdm",)) == "doubt"
    assert judged(STEPS, "ImportError: no backend", wall=3) == "doubt"


def test_a_trial_stored_without_its_output_shows_nothing():
    assert work.evidence(trial("b", "", 0.1).but(printed=None), trial("a", STEPS)) is None


def test_costs_in_different_units_are_never_divided():
    phased = trial("a", "", unit="s/step", phases=(Phase(name="p", start=0, seconds=1, work=9),))
    assert work.other_units(phased, trial("b", "")).startswith("b reported no phase")
    assert not work.other_units(phased, phased)


def test_a_mix_may_print_as_either_side_but_not_stop_short_of_both():
    sides = trial("fast", "x p\n7", 0.2), trial("slow", "numba is missing\ny q\n7", 0.6)
    assert not work.less_than_all(trial("mix", "numba is missing\nx q\n7", 0.2), sides)
    assert work.less_than_all(trial("mix", "x q", 0.2), sides) == 'mix never printed "7"'


def test_a_mix_may_not_leave_out_the_steps_that_both_sides_take():
    sides = trial("fast", STEPS + "done", 0.2), trial("slow", STEPS + "done", 0.6)
    assert work.less_than_all(trial("mix", "done", 0.1), sides) == 'mix never printed "step 4"'


def test_a_setting_that_takes_no_step_and_no_time_did_less():
    whole = trial("start", STEPS + "took 4")
    assert work.less_than_all(trial("n=4", "took 0.01", 0.01), [whole]).startswith("n=4 never printed")
