"""The soak of `tf2-vs-torch`, around a stand-in for its training."""

import shutil

import pytest

from envlag.store import bundled
from tests.bare import PYTHON


@pytest.mark.parametrize(
    ("training", "status"),
    [
        ("print('sampled 500')", "not_reproduced"),
        ("import os; print('sampled 500', flush=True); os.kill(os.getpid(), 9)", "reproduced"),
        ("import a_missing_module", "inconclusive"),
    ],
)
def test_only_a_training_that_dies_after_it_began_is_a_crash(shell, training, status):
    shutil.copy(bundled.THREADS / "tf2-vs-torch/impala/soak.py", shell.folder)
    shell.write("main.py", training)
    scenario = {"name": "soak", "script": "soak.py", "phases": True}
    shell.write("matrix.yaml", {"environment": {"existing": f"python:{PYTHON}"}, "scenarios": [scenario]})
    claim = {"id": "6", "says": "So.", "scenario": "soak", "cell": "default", "metric": "fact:ending"}
    shell.write("thread.yaml", {"source": "A forum", "claims": [claim | {"equals": "crashed"}]})
    answer = shell.json("repro", "--thread", ".", code=3 if status == "inconclusive" else 0)
    assert answer["claims"][0]["status"] == status
