import fcntl
import getpass
import os
import platform
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest
import yaml

from tests import real
from tests.cli.conftest import COMMAND

HERE = f"python:{sys.executable}"
PRINTS_COST = "import os; print('cost', 3 if os.environ.get('OMP_WAIT_POLICY') else 1)"
WHY = ("why", "--fast", "laptop.yaml", "--slow", "cloud.yaml", "--scenario", "it.py", "--cost", r"cost (\d)")


@pytest.mark.fast
def test_doctor_sees_the_callers_variables_and_does_not_wait_for_the_turn(shell, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "4096")
    with os.fdopen(os.open(os.environ["ENVLAG_TURN"], os.O_RDONLY | os.O_CREAT)) as file:
        with suppress(BlockingIOError):  # another envlag holding it serves as well
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        answer = shell.json("doctor", "--env", HERE)
    assert answer["blas"] == "pip" and answer["source"] == "probe"
    finding = next(finding for finding in answer["findings"] if finding["id"] == "too-many-threads")
    assert "4096" in finding["summary"] and finding["fix"].startswith("export OMP_NUM_THREADS=")


def test_doctor_starts_in_the_users_folder_and_imports_nothing_from_it(shell):
    shim = shell.folder / shell.write("shim", '#!/bin/sh\nexec "$(cat .chosen)" "$@"\n')
    shim.chmod(0o755)
    shell.write(".chosen", sys.executable)
    shell.write("guest.py", "raise SystemExit('imported')")
    assert shell.json("doctor", "--env", "python:./shim")["blas"] == "pip"


def test_doctor_reads_a_file_without_building_it(shell):
    out, _ = shell.run("doctor", "--env", shell.write("slow.yaml", {"blas": "netlib"}))
    assert "no-optimised-blas" in out and "not proven" in out and "Only its text was read" in out


PASTE = """
```
numpy==1.26.4
scikit-learn==1.4.0
```
```
[{'user_api': 'blas', 'internal_api': 'openblas', 'prefix': 'libopenblas', 'num_threads': 64,
  'filepath': '/v/site-packages/numpy.libs/libopenblas64_p.so', 'architecture': 'Haswell'},
 {'user_api': 'openmp', 'internal_api': 'openmp', 'prefix': 'libiomp', 'filepath': '/v/libiomp5.so'},
 {'user_api': 'openmp', 'internal_api': 'openmp', 'prefix': 'libgomp',
  'filepath': '/v/site-packages/scikit_learn.libs/libgomp-a3.so.1'}]
```
CPU(s): 4
"""


def test_doctor_gives_the_findings_that_a_paste_allows(shell):
    answer = shell.json("doctor", "--env", shell.write("issue.md", PASTE))
    assert [finding["id"] for finding in answer["findings"]] == ["too-many-threads", "two-openmp-runtimes"]
    assert (answer["blas"], answer["source"]) == ("pip", "text")


def test_doctor_reads_a_paste_from_a_pipe_and_can_be_told_to_trust_it():
    command = [*COMMAND, "doctor", "--env", "/dev/stdin", "--trust-paste"]
    assert "two-openmp-runtimes" in subprocess.check_output(command, input=PASTE, text=True)


@pytest.mark.packages
def test_a_capture_whose_pins_do_not_solve_is_locked_as_nearly_as_it_can_be(shell):
    capture = {"python": "3.11.99", "pip": ["six==1.16.0"], "host": {"cpu": "Any"}}
    lock = shell.json("lock", "--env", shell.write("it.yaml", capture), "--runtime", "local")["locks"]["it"]
    assert lock["python"].startswith("3.11.") and "in place of 3.11.99" in " ".join(lock["notes"])


def test_bad_input_is_said(shell):
    assert "Python does not run" in shell.run("doctor", "--env", "python:/bin/false", code=2)[1]
    assert "--out" in shell.run("capture", code=2)[1]
    assert "Cannot write" in shell.run("capture", "--env", HERE, "--out", "no/such.yaml", code=2)[1]
    assert "exists" in shell.run("capture", "--env", shell.write("a.yaml", "{}"), "--out", "b", code=2)[1]


def test_the_single_file_writes_the_same_capture_and_neither_names_anyone(shell, monkeypatch):
    for name, value in {"HF_TOKEN": "hunter2", "RAY_ADDRESS": "hunter2:1", "MKL_NUM_THREADS": "1"}.items():
        monkeypatch.setenv(name, value)
    shell.run("capture", "--env", HERE, "--out", "ours.yaml")
    shell.run("capture", "--script", "report.py")
    subprocess.run([sys.executable, "report.py", "theirs.yaml"], cwd=shell.folder, check=True)
    text = (shell.folder / "theirs.yaml").read_text()
    assert text == (shell.folder / "ours.yaml").read_text()
    assert yaml.safe_load(text)["env"]["MKL_NUM_THREADS"] == "1"
    words = text.replace('"', " ").split()
    assert "hunter2" not in text and sys.prefix not in text
    assert getpass.getuser() not in words and platform.node() not in words
    # Without site-packages there is no envlag to fall back on.
    subprocess.run([sys.executable, "-I", "-S", "report.py", "bare.yaml"], cwd=shell.folder, check=True)


@pytest.mark.engine
@pytest.mark.packages
def test_a_captured_image_locks_to_the_same_packages(shell):
    ready, lock, _ = real.bundled("blas", "netlib")
    assert shell.json("doctor", "--env", f"image:{ready.place.name}")["blas"] == "netlib"
    shell.run("capture", "--env", f"image:{ready.place.name}", "--out", "it.yaml")
    again = shell.json("lock", "--env", "it.yaml")["locks"]["it"]
    assert {(p["name"], p["version"]) for p in again["conda"]} == {(p.name, p.version) for p in lock.conda}
    assert again["blas"] == "netlib"


def two_captures(shell, **cloud):
    python = real.built(real.dated(blas="openblas"), "local")[0].place.python
    shell.run("capture", "--env", f"python:{python}", "--out", "laptop.yaml")
    shell.write("it.py", PRINTS_COST)
    laptop = yaml.safe_load((shell.folder / "laptop.yaml").read_text()) | {"limits": {}}
    shell.write("laptop.yaml", laptop)
    host = laptop["host"] | {"cpu": "Cloud 9000", "cores": 4096, "gpus": ["K80", "K80"]}
    shell.write("cloud.yaml", laptop | {"host": host, "limits": {"cpus": 2048, "gpus": 64}} | cloud)


@pytest.mark.packages
def test_two_captures_with_no_gap_list_how_their_hosts_differ(shell):
    two_captures(shell, env={"OMP_NUM_THREADS": "4096"})
    shell.write("it.py", f"import numpy; {PRINTS_COST}")  # or its threads would be of no concern
    answer = shell.json(*WHY, "--runtime", "local")
    assert answer["outcome"] == "no_gap" and "does not explain" in answer["reason"]
    assert "GPUs: none -> 2 x K80" in answer["host_differences"]
    assert any("cpus: 2048" in notice and "gpus: 64" in notice for notice in answer["notices"])
    assert ("too-many-threads", ["cloud"]) in [(each["id"], each["cells"]) for each in answer["findings"]]
    for report in ("report.md", "report.html"):
        text = (Path(answer["run_dir"]) / report).read_text()
        assert "Cloud 9000" in text and "too-many-threads" in text and "nothing to explain" not in text


@pytest.mark.packages
def test_two_captures_with_a_gap_get_its_cause(shell):
    two_captures(shell, env={"OMP_WAIT_POLICY": "ACTIVE"})
    answer = shell.json(*WHY, "--runtime", "local")
    assert [cause["name"] for cause in answer["causes"]] == ["OMP_WAIT_POLICY"]
    assert answer["host_differences"] is None


@pytest.mark.fast
def test_capture_replaces_only_a_capture(shell):
    mine = shell.write("mine.yaml", "python: '3.11'")
    assert "did not write it" in shell.run("capture", "--env", HERE, "--out", mine, code=2)[1]
    assert (shell.folder / mine).read_text() == "python: '3.11'"
    for _ in range(2):
        shell.run("capture", "--env", HERE, "--out", "again.yaml")


def test_doctor_says_when_there_is_no_numpy_to_check(shell):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", shell.folder / "bare"], check=True)
    assert "BLAS: not checked" in shell.run("doctor", "--env", "python:bare")[0]


def test_show_says_what_a_file_may_reach(shell):
    keys = {"mounts": {".": "/data"}, "network": True, "params": {"n": 1}, "limits": {"memory": "1g"}}
    said = " ".join(shell.run("show", "--env", shell.write("a.yaml", keys))[0].split())
    assert f"Mounts: {shell.folder} at /data" in said and "Network: open" in said
    assert "Params: n" in said and "memory 1.0 GiB" in said
