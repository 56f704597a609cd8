"""Trains in a child process, so that its death, of whatever kind, is a result and no failed trial."""

import os
import subprocess
import sys

from envlag_trial import fact, phase

variables = {name: value for name, value in os.environ.items() if name != "ENVLAG_CHANNEL"}
command = [sys.executable, os.path.join(os.path.dirname(__file__), "main.py")]

with phase("soak", work=0) as soak:
    training = subprocess.Popen(command, env=variables, stdout=subprocess.PIPE, text=True)
    for line in training.stdout:
        print(line, end="", flush=True)
        if line.startswith("sampled "):
            soak.work = int(line.split()[1])
    has_crashed = training.wait()

if not soak.work:
    raise SystemExit("The training never began.")
fact("ending", "crashed" if has_crashed else "survived")
