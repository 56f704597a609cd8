"""The one hunt whose scripts do not print their cost, so that the clock decides."""

# Asleep, so that other work on the host adds the same to both sides and cannot hide a gap this large.
SCRIPT = "import os, time\ntime.sleep(1.25 if os.environ['KNOB_2'] == 'b' else 0.25)"


def test_why_finds_a_planted_5x_among_other_differences(shell):
    fast, slow = (shell.here(f"{side}.yaml", env={f"KNOB_{n}": side for n in range(4)}) for side in "ab")
    answer = shell.json("why", "--fast", fast, "--slow", slow, "--scenario", shell.write("work.py", SCRIPT))
    assert (answer["outcome"], answer["differences"]) == ("found", 4), answer
    assert [(cause["kind"], cause["name"]) for cause in answer["causes"]] == [("env", "KNOB_2")]
    assert answer["commands"] == ["export KNOB_2=a"]
