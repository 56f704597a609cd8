import os
import subprocess
import sys
from pathlib import Path

import psutil

HANGS = """
import subprocess

def test_that_hangs():
    shell = subprocess.Popen(["sh", "-c", "sleep 600 & echo $$ $! >pids; wait"])
    shell.wait()
"""


def test_every_test_has_a_timeout(request):
    assert float(request.config.getini("timeout")) > 0


def test_a_test_that_hangs_fails_and_leaves_no_process(tmp_path):
    (tmp_path / "test_it.py").write_text(HANGS)
    alone = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PYTEST_ADDOPTS": ""}
    done = subprocess.run(
        [sys.executable, "-m", "pytest", "-p", "pytest_timeout", "-p", "tests.running", "--timeout=3"],
        cwd=tmp_path,
        env=os.environ | alone | {"PYTHONPATH": str(Path(__file__).parents[2])},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 1 and "Timeout" in done.stdout, done.stdout + done.stderr
    pids = set(map(int, (tmp_path / "pids").read_text().split()))
    left = [each for each in psutil.process_iter(["status"]) if each.pid in pids]
    assert len(pids) == 2 and all(each.info["status"] == psutil.STATUS_ZOMBIE for each in left)
