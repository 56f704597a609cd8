"""A side or a mix that does less work never wins. Scripts print their cost, so that no timing matters."""

import pytest

READ = ("--scenario", "work.py", "--cost", r"took (\S+)")
QUITS = """
import os, random, sys
if os.environ["BACKEND"] == "missing":
    print("took 0.1")
    print("ImportError: no backend, skipping")
    sys.exit(0)
print("took", random.uniform(1, 1.01))
for step in range(5):
    print("step", step)
"""


@pytest.fixture
def sides(shell):
    shell.write("work.py", QUITS)
    return shell.here("a.yaml", env={"BACKEND": "missing"}), shell.here("b.yaml", env={"BACKEND": "real"})


def test_a_side_that_quits_is_not_compared_until_the_user_vouches_for_it(shell, sides):
    answer = shell.json("compare", "--baseline", sides[1], "--candidate", sides[0], *READ)
    assert (answer["verdict"], answer["ratio"]) == ("inconclusive", None)
    assert "no backend, skipping" in answer["unequal"][0]["reason"]
    assert shell.json("compare", "--resume", answer["run_dir"], "--same-work")["verdict"] == "faster"


def test_why_does_not_advise_breaking_the_program(shell, sides):
    answer = shell.json("why", "--fast", sides[0], "--slow", sides[1], *READ)
    assert (answer["outcome"], answer["causes"], answer["commands"]) == ("inconclusive", [], [])
    assert "no backend, skipping" in answer["reason"]


def test_a_mix_that_quits_puts_no_blame_on_what_the_cause_needs(shell):
    shell.write(
        "work.py",
        """
import os, random
reader, form = os.environ["READER"], os.environ["FORMAT"]
quits = (reader, form) == ("v2", "v1")
print("took", (0.1 if quits else 3 if reader == "v2" else 1) * random.uniform(1, 1.01))
print("could not read the data, nothing to do" if quits else "done")
""",
    )
    fast, slow = (
        shell.here(f"{v}.yaml", env=dict.fromkeys(["READER", "FORMAT", "A"], v)) for v in ("v1", "v2")
    )
    (cause,) = shell.json("why", "--fast", fast, "--slow", slow, *READ)["causes"]
    assert (cause["name"], [each["name"] for each in cause["carried"]]) == ("READER", ["FORMAT"])


def test_a_side_without_phases_gets_no_ratio_whoever_vouches_for_it(shell, sides):
    shell.write(
        "work.py",
        "from envlag_trial import *\nimport os\n"
        "if os.getenv('BACKEND') == 'real':\n with phase('a', 9): pass",
    )
    answer = shell.json("compare", "--baseline", sides[1], "--candidate", sides[0], *READ[:2], "--same-work")
    assert answer["ratio"] is None and "reported no phase" in answer["unequal"][0]["reason"]


def test_a_child_that_was_still_running_is_noted(shell, sides):
    shell.write("work.py", "import subprocess; subprocess.Popen(['sleep', '60']); print('took 1')")
    answer = shell.json("compare", "--baseline", sides[1], "--candidate", sides[0], *READ, "--budget", "1ms")
    assert [note for note in answer["notes"] if "(sleep) was still running" in note]
