import json
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

# A CI job that starts in the background inherits an ignored Ctrl-C, which a user's shell does not.
HEEDS_CTRL_C = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)"
COMMAND = [sys.executable, "-c", f"{HEEDS_CTRL_C}; from envlag.cli.program import main; main()"]


class Shell:
    """A user in an empty folder. Scripts print their cost, so that no test depends on a timing."""

    def __init__(self, folder):
        self.folder = folder

    def write(self, name, content):
        (self.folder / name).write_text(content if isinstance(content, str) else yaml.safe_dump(content))
        return name

    def here(self, name, **keys):
        """An environment file for the Python that runs the tests."""
        return self.write(name, {"existing": f"python:{sys.executable}", **keys})

    def start(self, *words):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return subprocess.Popen([*COMMAND, *map(str, words)], cwd=self.folder, text=True, **pipes)

    def run(self, *words, code=0):
        process = self.start(*words)
        out, err = process.communicate()
        assert (
            process.returncode == code and 'Traceback (most recent call last):\n  File "<string>' not in err
        ), out + err
        return out, err

    def json(self, *words, code=0):
        return json.loads(self.run(*words, "--json", code=code)[0])

    @staticmethod
    def trials(run_dir):
        return {path.name: path.read_text() for path in Path(run_dir).glob("trials/*.json")}


@pytest.fixture
def shell(tmp_path):
    (tmp_path / "a user's földer").mkdir()
    return Shell(tmp_path / "a user's földer")
