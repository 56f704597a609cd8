import json
import os
import subprocess
import sys

import pytest

from envlag.cli.program import main
from envlag.jobs import stored


@pytest.fixture
def typed(monkeypatch, capsys, tmp_path):
    def typed(*words):
        monkeypatch.chdir(tmp_path)
        monkeypatch.setattr(sys, "argv", ["envlag", *words])
        monkeypatch.setattr(stored, "clean", lambda *_, **__: pytest.fail("It began to clean."))
        with pytest.raises(SystemExit) as ending:
            main()
        return ending.value.code, *capsys.readouterr()

    return typed


@pytest.mark.parametrize(
    ("words", "code", "said"),
    [
        ("comapre", 1, "Did you mean `compare`?"),
        ("compare --basline a.yaml", 1, "`compare` has no flag `--basline`.\nDid you mean `--baseline`?"),
        ("compare a.yaml b.yaml", 1, "`a.yaml` is the value of no flag of `compare`"),
        ("why --min-gap", 1, "`--min-gap` needs a value"),
        ("why --for", 1, "`--for` needs a value"),
        ("show --env a.yaml --env b.yaml", 1, "`--env` is given twice"),
        ("--json list", 1, "`--json` must come after a task"),
        ("clean --dry", 2, "`--dry-run`"),
        ("--dry clean", 2, "`--dry-run`"),
        ("history --matrix=", 2, "`--matrix` is empty"),
        ("history --only a --only=", 2, "`--only` is empty"),
        ("capture", 2, "the environment file to write"),
        ("compare --args= --scenario a.py", 2, "must be given"),
    ],
)
def test_a_mistake_is_named_with_its_remedy(typed, words, code, said):
    ended, out, err = typed(*words.split())
    assert (ended, out) == (code, "") and said in err


def test_an_interpreter_without_its_prefix_is_recognised(typed):
    code, _, err = typed("show", "--env", sys.executable)
    assert code == 2 and f"write `python:{sys.executable}`" in err


def test_an_unset_variable_does_not_stand_for_the_default(typed):
    code, out, _ = typed("history", "--state", "", "--json")
    assert (code, json.loads(out)["error"]) == (2, "`--state` is empty.")


@pytest.mark.parametrize(("words", "usage"), [("help", "envlag TASK"), ("help why", "envlag why")])
def test_help_is_understood_as_a_task(typed, words, usage):
    code, out, _ = typed(*words.split())
    assert code == 0 and out.startswith(f"Usage: {usage}")


@pytest.mark.parametrize("unbuffered", ["", "1"])
@pytest.mark.parametrize(
    "words", ["--help", "history --help", "show --env a.yaml", "show --env a.yaml --json"]
)
def test_a_reader_that_leaves_gets_no_traceback(words, unbuffered, shell):
    shell.write("a.yaml", {"python": "3.11"})
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "wb") as left:
        done = subprocess.run(
            [sys.executable, "-c", "from envlag.cli.program import main; main()", *words.split()],
            cwd=shell.folder,
            env=os.environ | {"PYTHONUNBUFFERED": unbuffered},
            stdout=left,
            stderr=subprocess.PIPE,
            text=True,
        )
    assert done.returncode == 141 and "Broken" not in done.stderr, done.stderr


def test_windows_is_sent_to_wsl_before_anything_that_it_lacks_is_imported():
    windows = (
        "import sys; from envlag.cli.program import main; sys.platform = 'win32'; sys.modules['fcntl'] = None"
    )
    done = subprocess.run(
        [sys.executable, "-c", f"{windows}; main()", "doctor", "--json"], capture_output=True
    )
    assert done.returncode == 2 and "WSL" in json.loads(done.stdout)["fix"]
