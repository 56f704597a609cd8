"""A user with a cache, a temporary folder and results of their own, so that any leftover is theirs."""

import json
import time
from pathlib import Path

import psutil

from envlag.runtimes.docker.containers import CONTAINER_LABEL
from envlag.runtimes.docker.engine import Engine
from tests import real
from tests.bare import PYTHON
from tests.cli.conftest import Shell

COST = r"cost (\S+)"
LAUNCHES = 4
"""Of one scenario in one cell."""
HANGS_IN_THIRD_LAUNCH = """
import glob, os, sys
if os.path.exists("/results/hang") and len(glob.glob("/results/*/trials/*.json")) == 2:
    os.execv(sys.executable, [sys.executable, "-c", "import time; time.sleep(600)", "hanging"])
print("cost 1")
"""


def until(happened, process=None):
    give_up = time.monotonic() + 300
    while not (found := happened()):
        assert not process or process.poll() is None, process.communicate()
        assert time.monotonic() < give_up
        time.sleep(0.05)
    return found


class Scene(Shell):
    def __init__(self, root, cache, forks):
        super().__init__(root / "user", forks)
        self.results, self.temporary, self.cache = root / "results", root / "tmp", cache
        for folder in (self.folder, self.results, self.temporary):
            folder.mkdir()
        self.variables = {"ENVLAG_CACHE": str(cache), "TMPDIR": str(self.temporary)}
        self.engine = None

    def existing(self, runtime):
        if runtime == "local":
            return f"python:{PYTHON}"
        self.engine = Engine()
        self.rename_host()
        return f"image:{real.bundled('blas', 'pip')[0].place.name}"

    def matrix(self, runtime="local", script="print('cost 1')", scenarios=(), **keys):
        """The words that run one cell."""
        environment = {"existing": self.existing(runtime), "env": {"OWNER": str(self.cache)}, **keys}
        scenarios = [{"script": self.write("work.py", script), "cost": COST}, *scenarios]
        return "run", "--matrix", self.write("m.yaml", {"environment": environment, "scenarios": scenarios})

    def hanging(self, runtime):
        """A run that has two trials behind it, and is in its third."""
        (self.results / "hang").touch()
        words = self.matrix(runtime, HANGS_IN_THIRD_LAUNCH, mounts={str(self.results): "/results"})
        process = self.start(*words, "--json")
        until(lambda: any("hanging" in words for words in self.processes()), process)
        (self.results / "hang").unlink()
        return process

    @property
    def run_dir(self):
        (plan,) = self.results.glob("*/run.json")
        return plan.parent

    def finish(self, seen=None):
        """Resumes the run, which must keep every trial and end as if nothing had happened."""
        folder = seen or self.run_dir
        kept = self.trials(folder)
        answer = self.json("run", "--resume", folder.name)
        assert (answer["complete"], answer["failed"], answer["launches"]) == (True, [], LAUNCHES)
        assert kept.items() <= self.trials(folder).items()
        assert not self.leftovers()

    @staticmethod
    def error(process, code):
        out, err = process.communicate()
        assert process.returncode == code, out + err
        return "{error} {fix}".format(**json.loads(out))

    def processes(self):
        found = (process.info for process in psutil.process_iter(["environ", "cmdline"]))
        return [each["cmdline"] for each in found if str(self.cache) in (each["environ"] or {}).values()]

    def containers(self):
        found = (
            self.engine.api.containers(all=True, filters={"label": CONTAINER_LABEL}) if self.engine else []
        )
        return [
            c["Id"] for c in found if any(Path(m["Source"]).is_relative_to(self.cache) for m in c["Mounts"])
        ]

    def leftovers(self):
        patterns = ("workshops/*", "temporaries/*", "packages/.*")
        files = [path for pattern in patterns for path in self.cache.glob(pattern)]
        files += [path for path in self.cache.glob("folders/*") if not (path / ".finished").exists()]
        files += [*self.temporary.iterdir(), *self.results.rglob("*.partial")]
        return [*files, *self.containers(), *self.processes()]
