"""Commands, notebooks and scripts in subfolders, really launched."""

import json
import sys

import pytest

from envlag.config.scenarios import ScriptFlags, scenario_from_flags
from envlag.measure.code import code_digest
from envlag.model.environment import Environment, Existing
from envlag.runtimes.local import LocalRuntime
from envlag.runtimes.trials import Ready
from tests import bare, real

SPIN = "import time\nend = time.process_time() + 0.4\nwhile time.process_time() < end: pass"
everywhere = pytest.mark.parametrize(
    "ready", ["local", pytest.param("docker", marks=pytest.mark.engine)], indirect=True
)


def on(python):
    runtime = LocalRuntime()
    return Ready(runtime, runtime.open(Existing(kind="python", name=python))[0], Environment())


@pytest.fixture(scope="module")
def ready(request):
    is_docker = getattr(request, "param", "") == "docker"
    return real.bundled("blas", "openblas")[0] if is_docker else on(bare.PYTHON)


@pytest.fixture
def launch(ready, write):
    def launch(text="", ready=ready, profile=0, **flags):
        return ready.launch(scenario_from_flags(text, ScriptFlags(**flags), "time"), 60, profile=profile)

    return launch


def notebook(*cells, **metadata):
    code = {"cell_type": "code", "metadata": {}, "outputs": [], "execution_count": None}
    made = [code | (each if isinstance(each, dict) else {"source": each.splitlines(True)}) for each in cells]
    return json.dumps({"nbformat": 4, "nbformat_minor": 5, "metadata": metadata, "cells": made})


@everywhere
def test_a_script_in_a_subfolder_finds_both_folders_files_and_changes_neither(launch, write, tmp_path):
    names = ["configs/a", "scripts/configs/b", "scripts/beside", "both", "scripts/both"]
    for name in names:
        write(name, name)
    code = "for name in 'configs/a', 'configs/b', 'beside', 'both', __file__[:-5] + 'both':\n"
    done = launch(write("scripts/go.py", code + " print(open(name).read()); open(name, 'w').close()"))
    assert done.log.split() == names == [(tmp_path / name).read_text() for name in names]


@everywhere
def test_a_shell_scripts_python_is_read_and_followed(launch, write, tmp_path):
    code = "try: import absent\nexcept ImportError: print(__import__('os').environ['N'], 'steps/s')\nexit()"
    write("train.py", code)
    write("run", "python3 -c ''\npython -c 'import time; time.sleep(0.3); exec(open(\"train.py\").read())'")
    write("run.sh", "#!/bin/sh\nabsent-smi\nexport PYTHONPATH=.\npython train.py\npython -V")
    for name in ("run", "run.sh"):
        (tmp_path / name).chmod(0o755)
    assert launch(command="N=4 ./run", rate=r"(\d+) steps/s").outcome.cost == 0.25
    outcome = launch(command="N=4 ./run.sh").outcome
    assert (outcome.ending, outcome.exit_at, outcome.missing_imports) == ("done", "train.py:3", ("absent",))


@pytest.mark.parametrize(
    ("command", "reason"),
    [
        ("no-such-trainer -q", "The command `no-such-trainer` is missing on this side."),
        ("train.py", "write `python train.py`"),
        ("./windows.sh", "has Windows line endings"),
        ("./fish.sh", "asks for /no/fish"),
        (f"{sys.executable} train.py", f"`train.py` ran on {sys.executable}, which is not this side's"),
        (f"{sys.executable} -I -c '{SPIN}'", f"ran on {sys.executable}, which is not this side's"),
        ("sh -c 'PYTHONPATH=. python broken.py; echo done'", "`broken.py` raised an error"),
        ("sh -c 'python -m broken; echo done'", "raised an error"),
        ("sh -c 'python unparsed.py; echo done'", "`unparsed.py` raised an error"),
        ("sh -c 'python -c 1; trainer; echo done'", "The command `trainer` is missing"),
        ("bash -c 'trainer | cat'", "The command `trainer` is missing"),
    ],
    ids=range(11),
)
def test_a_command_that_the_side_cannot_run_is_named(launch, write, tmp_path, command, reason):
    for name, text in {"windows.sh": "#!/bin/sh\r\ntrue\r\n", "fish.sh": "#!/no/fish"}.items():
        (tmp_path / write(name, text)).chmod(0o755)
    write("broken.py", "import absent")
    write("unparsed.py", "(")
    outcome = launch(command=command).outcome
    assert outcome.ending == "failed" and reason in outcome.reason


def test_an_error_that_was_dealt_with_fails_no_command(launch, write):
    write("t.py", "import code\ncode.InteractiveInterpreter().runsource('1 / 0')\nexit()")
    command = (
        'sh -c \'python -c "import absent" || python -c "import time; time.sleep(0.3)"; python t.py; :\''
    )
    outcome = launch(command=command).outcome
    assert (outcome.ending, outcome.exit_at) == ("done", "t.py:3")


def test_a_launchers_worker_is_followed_and_held_at_its_marks(ready, write):
    write("train.py", f"{SPIN}\nprint('epoch')\n{SPIN}\nexit()")
    launcher = (
        "import os, subprocess, sys, time\n"
        "worker = subprocess.Popen([sys.executable, 'train.py'], env=dict(os.environ, LOCAL_RANK='0'))\n"
        "while worker.poll() is None: time.sleep(0.05)"
    )
    flags = ScriptFlags(command=f"python {write('launcher.py', launcher)}", mark="epoch")
    with ready.start(scenario_from_flags("", flags, "time"), 60, turns=True) as launch:
        assert len(launch.advance()) == 1
        assert launch.wait().outcome.exit_at == "train.py:8"


def test_python_is_the_sides_even_where_its_folder_has_another(launch, tmp_path):
    (tmp_path / "odd-python").symlink_to((tmp_path / sys.executable).resolve())
    done = launch(ready=on(f"{tmp_path}/odd-python"), command="python -c 'import sys; print(sys.executable)'")
    assert (done.outcome.ending, done.log) == ("done", f"{tmp_path}/odd-python\n")


@pytest.mark.slow(seconds=3)
def test_a_profile_reaches_a_shell_scripts_child(launch, write):
    write("train.py", "import colorsys, time\ndef spin():\n while time.process_time() < 1.5: pass\nspin()")
    profile = launch(command="bash -c 'sleep 0.3; python train.py; true'", profile=60).profile
    assert "colorsys" in profile.modules
    assert any("spin (train.py)" in stack for stack in profile.stacks) or "ermi" in profile.missing


@everywhere
def test_a_notebook_runs_with_its_magics_and_without_jupyter(launch, write, tmp_path):
    write("data/rows.csv", "rows")
    write("shadow.py", "print('not the side\\'s')")
    text = notebook(
        "%matplotlib inline\n%load_ext autoreload\n%pip install absent\n!pip -q install absent && echo kept",
        "pip install absent",
        {"cell_type": "markdown", "source": "print('prose')"},
        {"source": "print('skipped')", "metadata": {"tags": ["skip-execution"]}},
        "from __future__ import annotations\nimport asyncio, os\n%env MODE=quick\nn: Unknown = 2",
        "%%capture\nlines = !echo {n + 1} $n $MODE\ndisplay(lines)",
        "%%time\n%time n = n * 2\ncalls = []\n%timeit -n 3 -r2 calls.append(n)",
        "%%writefile part.py\nm = 7",
        "%run part.py\nawait asyncio.sleep(0)\nprint(sum(calls), m)",
        "%%bash\ncat ../data/rows.csv data/rows.csv; ls *.py",
        "%cd ..\nprint(os.path.isdir('books'))",
    )
    done = launch(write("books/train.ipynb", text))
    lines = done.log.splitlines()
    assert done.outcome.ending == "done", done.log
    assert [line.startswith("Wall time") or line.endswith("s per loop") for line in lines[2:5]] == [True] * 3
    assert lines[:2] + lines[5:] == ["kept", "['3 2 quick']", "24 7", "rowsrowspart.py", "True"]
    assert (tmp_path / "books/train.ipynb").read_text() == text


@pytest.mark.slow(seconds=2)
def test_any_other_magic_needs_the_sides_ipython(launch, write):
    name = write("train.ipynb", notebook("n = 2", "%%capture seen\nprint(n := n + 1)", "print(n, seen)"))
    assert "`%%capture` needs IPython" in launch(name).outcome.reason
    assert launch(name, ready=on(sys.executable)).log.split() == ["3", "3"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_only_a_notebooks_code_counts_as_a_change(write, encoding):
    def digest(*cells, encoding="utf-8"):
        name = write("train.ipynb", notebook(*cells).encode(encoding))
        return code_digest(scenario_from_flags(name, ScriptFlags(), "time"))

    saved = digest({"source": "x = 1\r\ny = 2", "execution_count": 12}, encoding=encoding)
    assert digest("x = 1\ny = 2") == saved != digest("x = 10\ny = 2")


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "is not a notebook"),
        ("[1]", "is not a notebook"),
        ('{"nbformat": 4}', "is not a notebook"),
        ('{"nbformat": 9}', "is not a notebook"),
        (notebook(), "has no code cells"),
        (notebook("x <- 1", kernelspec={"language": "R"}), "is in R"),
        (notebook("x = 1", {"cell_type": "Code", "source": "y = 1"}), "a cell has the type 'Code'"),
    ],
    ids=range(7),
)
def test_a_file_that_is_no_python_notebook_is_refused(write, refusal, text, words):
    assert words in refusal(scenario_from_flags, write("a.ipynb", text), ScriptFlags(), "time").what
