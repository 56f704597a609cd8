import json
import os
import subprocess
import sys
import uuid
from pathlib import Path

import pytest
import yaml

from tests.bare import PYTHON

# A CI job that starts in the background inherits an ignored Ctrl-C, which a user's shell does not.
HEEDS_CTRL_C = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)"
COMMAND = [sys.executable, "-c", f"{HEEDS_CTRL_C}; from envlag.cli.program import main; main()"]


class Shell:
    """A user in an empty folder. Scripts print their cost, so that no test depends on a timing."""

    def __init__(self, folder, forks):
        self.folder, self._forks = folder, forks
        self.variables, self.prefix, self.started = {}, [], []

    def write(self, name, content):
        (self.folder / name).write_text(content if isinstance(content, str) else yaml.safe_dump(content))
        return name

    def here(self, name, **keys):
        """An environment file for a Python that needs no build."""
        return self.write(name, {"existing": f"python:{PYTHON}", **keys})

    def rename_host(self):
        """So that no other test's command clears up the containers that this one's leave."""
        (folder := self.folder.with_name("host")).mkdir(exist_ok=True)
        name = f"{uuid.uuid5(uuid.NAMESPACE_URL, folder.as_uri()).hex}.example.org"
        (folder / "sitecustomize.py").write_text(f"import platform; platform.node = lambda: {name!r}")
        self.variables["PYTHONPATH"] = str(folder)

    def start(self, *words, command=COMMAND):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        whole, variables = [*self.prefix, *command, *map(str, words)], os.environ | self.variables
        self.started.append(subprocess.Popen(whole, cwd=self.folder, env=variables, text=True, **pipes))
        return self.started[-1]

    def run(self, *words, code=0):
        variables = os.environ | self.variables
        if self._forks.suits(variables) and not self.prefix:
            ended, out, err = self._forks.run([*map(str, words)], self.folder, variables)
        else:
            process = self.start(*words)
            (out, err), ended = process.communicate(), process.returncode
        assert ended == code and 'Traceback (most recent call last):\n  File "<string>' not in err, out + err
        return out, err

    def json(self, *words, code=0):
        return json.loads(self.run(*words, "--json", code=code)[0])

    @staticmethod
    def trials(run_dir):
        return {path.name: path.read_text() for path in Path(run_dir).glob("trials/*.json")}


@pytest.fixture
def shell(tmp_path, forks):
    (tmp_path / "a user's földer").mkdir()
    return Shell(tmp_path / "a user's földer", forks)
