"""`./inv` in a checkout of its own, with a Python that only records what it is asked to do."""

import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tests.faults.scene import until

PYTHON = f"""#!/bin/sh
case "$*" in
-c*) exec '{sys.executable}' -I -S "$@" ;;
"-m venv --clear "*) rm -rf "$4" && mkdir -p "$4/bin" && cp "$0" "$4/bin/python" ;;
esac
echo "$*" >>"$CHECKOUT/calls"
while [ "$2 $3" = "uv pip" ] && [ -e "$CHECKOUT/hold" ]; do sleep 0.05; done
"""


class Checkout:
    def __init__(self, folder):
        self.folder, self.hold = folder, folder / "hold"
        shutil.copy(Path(__file__).parents[2] / "inv", folder)
        for name, text in {"pyproject.toml": "", "calls": "", "python3": PYTHON}.items():
            (folder / name).write_text(text)
        (folder / "python3").chmod(0o755)

    def start(self, *words):
        variables = {"PATH": f"{self.folder}:{os.environ['PATH']}", "CHECKOUT": str(self.folder)}
        command = [self.folder / "inv", *words]
        return subprocess.Popen(command, env=variables, stderr=subprocess.PIPE, start_new_session=True)

    def run(self, *words):
        process = self.start(*words)
        assert b"Waiting" not in process.communicate()[1] and process.returncode == 0

    def installing(self):
        self.hold.touch()
        process = self.start("list")
        until(lambda: self.calls("uv pip install"), process)
        return process

    def calls(self, part):
        return [line for line in (self.folder / "calls").read_text().splitlines() if part in line]


@pytest.fixture
def checkout(tmp_path):
    (tmp_path / "a checkout").mkdir()
    return Checkout(tmp_path / "a checkout")


def test_two_first_commands_wait_for_one_set_up(checkout):
    first, second = checkout.installing(), checkout.start("doctor")
    assert b"Waiting for another ./inv" in second.stderr.readline() and not checkout.calls("tasks.py")
    checkout.hold.unlink()
    assert (first.wait(), second.wait()) == (0, 0)
    assert [len(checkout.calls(part)) for part in ("-m venv", "uv pip install", "tasks.py")] == [1, 1, 2]


def test_a_killed_set_up_is_begun_again_and_blocks_nobody(checkout):
    killed = checkout.installing()
    os.killpg(killed.pid, signal.SIGKILL)
    killed.communicate()
    checkout.hold.unlink()
    assert checkout.start("list").wait() == 0
    assert [len(checkout.calls(part)) for part in ("-m venv", "tasks.py")] == [2, 1]


@pytest.mark.parametrize("task", ["test", "lint", "bench", "schemas"])
def test_only_a_task_for_developers_installs_their_tools(checkout, task):
    for words in (["--list"], ["run", "--only", task], ["--echo", task], [task], ["doctor"]):
        checkout.run(*words)
    assert [call.endswith("--group dev") for call in checkout.calls("uv pip install")] == [False, True]
    (checkout.folder / "pyproject.toml").write_text("# changed")
    checkout.run(task)
    assert (len(checkout.calls("--group dev")), len(checkout.calls("-m venv"))) == (2, 1)
