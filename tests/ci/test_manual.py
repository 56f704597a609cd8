"""Runs the commands of the tutorial and the how-tos as the pages give them, and follows every link.

The tutorial is timed for real. In the how-tos `train.py` prints its cost, and `--cost` is added to read it,
so that they are quick and depend on no timing.
"""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path
from typing import get_args

import pytest
import yaml
from markdown_it import MarkdownIt

from benchmarks.planted import SSHD, Repository, far_host
from envlag import findings
from envlag.config.matrices import load_matrix
from envlag.model.difference import KindName
from envlag.store import bundled, cache
from tests.cli.test_commits import wheel
from tests.cli.test_hosts import python

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
FAST, SLOW = 1, 10
TRAIN = "import random, tiny\nprint('cost', tiny.COST * random.uniform(1, 1.01))"
SCENARIO = {"script": "train.py", "cost": r"cost (\S+)"}
READS_THE_COST = r"""case "$*" in
*--rate* | *train.sh*) ;;
*train.py* | "run --matrix"*) set -- "$@" --cost 'cost (\S+)' ;;
esac"""
ONLY_PARSED = {
    "envlag": "it installs envlag, builds gigabytes or runs the tests. `plan` and `show` stand in",
    "Install": "tests/installs covers it",
    "Spread a run over Ray runners": "it needs other hosts. tests/cli/test_cluster.py has a cluster",
    "Checking a card": "it needs a GPU",
    "Training speed in ML-Agents": "it builds torch. `plan` stands in",
    "Time scale and graphics": "it needs a Unity build",
}
"""By heading, and why. test_commands.py parses every command."""


def parsed(page):
    return MarkdownIt().enable("table").parse(page.read_text(encoding="utf-8"))


def fences():
    for page in PAGES:
        heading, tokens = "", parsed(page)
        for at, token in enumerate(tokens):
            if token.type == "heading_open":
                heading = tokens[at + 1].content
            elif token.type == "fence":
                yield heading, token.info, token.content


def blocks(heading, *kinds):
    return [text for own, kind, text in fences() if own == heading and kind in kinds]


def commands(heading):
    """One script for each block."""
    return [
        "\n".join(re.findall(r"(?m)^\$ ((?:.*\\\n)*.*)", text)) if text.startswith("$ ") else text
        for text in blocks(heading, "sh", "console")
    ]


class Reader:
    """Someone who pastes the manual into bash."""

    def __init__(self, shell, tools):
        self.shell, self.folder, self._tools = shell, shell.folder, tools
        self.provide("envlag", f'{READS_THE_COST}\nexec {shlex.quote(sys.executable)} -m envlag "$@"')
        # Not the link in the tests' own venv, which a new venv would take for its interpreter.
        self.provide("python3", f'exec {shlex.quote(os.path.realpath(sys.executable))} "$@"')

    def provide(self, name, script):
        (path := self._tools / name).write_text(f"#!/bin/sh\n{script}\n")
        path.chmod(0o755)
        return path

    def paste(self, script, code=0):
        path = {"PATH": f"{self._tools}{os.pathsep}{os.environ['PATH']}"}
        variables = os.environ | self.shell.variables | path
        done = subprocess.run(
            ["bash", "-ec", script], cwd=self.folder, env=variables, capture_output=True, text=True
        )
        assert done.returncode == code, f"{script}\n{done.stdout}{done.stderr}"
        return done.stdout

    def follow(self, heading, code=0):
        return [self.paste(script, code) for script in commands(heading)]


@pytest.fixture
def reader(shell, tmp_path):
    (tools := tmp_path / "bin").mkdir()
    shell.write("train.py", TRAIN)
    return Reader(shell, tools)


def test_no_block_of_commands_is_forgotten():
    source = Path(__file__).read_text(encoding="utf-8")
    headings = {heading for heading, kind, _ in fences() if kind in ("sh", "console")}
    assert {each for each in headings if f'"{each}"' not in source} == set()
    assert ONLY_PARSED.keys() <= headings


@pytest.mark.packages
@pytest.mark.slow(seconds=150)
@pytest.mark.skipif(sys.version_info >= (3, 14), reason="these releases of shapely have no wheel for it")
def test_the_tutorial_ends_in_its_fix(reader):
    reader.follow("Make two venvs")
    reader.shell.write("polygons.py", *blocks("Make two venvs", "python"))
    assert "shapely 2.0.7 -> 2.1.0" in reader.follow("Is it really slower?")[0]
    (said,), (shown,) = (
        reader.follow("Which difference causes it?"),
        blocks("Which difference causes it?", "console"),
    )
    for line in (r"Cause: .*?\. ", r"Last fast release: .*", r"Fix: .*"):
        assert re.search(line, shown)[0] in said
    differences = re.search("They differ in: .*", reader.follow("Apply the fix")[0])[0]
    assert "attrs" in differences and "shapely" not in differences


def test_a_command_and_a_printed_rate_are_timed(reader, tmp_path):
    for name, cost in (("old", FAST), ("new", SLOW)):
        reader.shell.write(f"{name}.yaml", {"existing": f"python:{python(tmp_path / name, 1, cost)}"})
    rates = "for n in range(3): print('epoch', n, 'at', 100 / tiny.COST, 'steps/s')"
    reader.shell.write("train.py", f"import time, tiny; time.sleep(tiny.COST // 10 * 0.3)\n{rates}")
    reader.shell.write("train.sh", "python train.py")
    command, rate = reader.follow("Time something other than a plain script")
    assert "new is" in command and "new is 10x slower" in rate


@pytest.mark.packages
def test_a_forum_post_is_compared_with_ones_own_packages(reader):
    reader.shell.write("mine.txt", "six==1.16.0\ntomli==2.2.1\n")
    reader.shell.write("issue.md", "It is slow here.\n\n```\n$ pip freeze\nsix==1.17.0\ntomli==2.2.1\n```\n")
    reader.shell.write("tiny.py", f"import six\nCOST = {FAST} if six.__version__ == '1.16.0' else {SLOW}")
    assert 'pip install "six==1.16.0"' in reader.follow("Check a forum report")[0]


@pytest.mark.packages
def test_a_new_thread_runs_as_it_is(reader):
    assert "Searching a list" in reader.follow("Measure a whole thread")[0]


@pytest.mark.skipif(not SSHD and not os.environ.get("CI"), reason="there is no sshd")
def test_two_machines_are_compared_over_ssh(reader, tmp_path):
    python(reader.folder / ".venv", 1, FAST)
    python((home := tmp_path / "home") / "venv", 2, SLOW)
    with far_host(tmp_path / "far") as far:
        login = f"{far.ssh} {far.address}"  # in place of the host that the page names
        reader.shell.variables["ENVLAG_SSH"] = str(reader.provide("far", f'exec {login} "cd {home} && $2"'))
        assert 'pip install "tiny==1"' in reader.follow("Compare two machines")[0]


def test_two_machines_are_captured(reader):
    python(reader.folder / ".venv", 1, FAST)
    python(reader.folder / "venv", 2, SLOW)
    reader.follow("Without ssh")
    files = (yaml.safe_load((reader.folder / f"{name}.yaml").read_text()) for name in ("laptop", "cluster"))
    assert [each["pip"] for each in files] == [["tiny==1"], ["tiny==2"]]


def history(folder):
    repository = Repository(folder)
    commits = repository.history("src/tiny/__init__.py", f"COST = {FAST}", f"COST = {SLOW}", 4, first_slow=2)
    repository.git("tag", "v1.0", commits[0])
    repository.git("tag", "v1.1", commits[-1])
    return repository, commits[2]


def test_the_slow_commit_is_found(reader):
    _, slow = history(reader.folder)
    python(reader.folder / ".venv", 0, 0)
    assert f"git revert {slow[:12]}" in reader.paste(commands("Find a slow commit")[0])


@pytest.mark.packages
def test_a_package_is_followed_into_its_clone(reader, tmp_path):
    _, slow = history(tmp_path / "clone")
    for name, version, cost in (("old", "1.0", FAST), ("new", "1.1", SLOW)):
        packages = [str(wheel(tmp_path, "tiny", version, f"COST = {cost}"))]
        reader.shell.write(f"{name}.yaml", {"python": "3.11", "pip": packages})
    assert f"commit {slow[:7]}" in reader.paste(commands("Find a slow commit")[1])


def test_settings_are_advised_and_an_environment_is_checked(reader):
    python(reader.folder / ".venv", 1, FAST)
    reader.shell.write("train.py", "import sys; print('cost', 8 / int(sys.argv[2]))")
    assert "1 -> 4" in reader.follow("Find the fastest settings")[0]
    assert ".venv/bin/python" in reader.follow("Check one environment")[0]


def test_a_matrix_is_planned_and_run(reader):
    python(
        reader.folder / ".venv", 1, f"{FAST} if __import__('os').getenv('OMP_NUM_THREADS') == '1' else {SLOW}"
    )
    reader.shell.write("matrix.yaml", *blocks("Compare many environments at once", "yaml"))
    assert "10x slower" in reader.follow("Compare many environments at once")[0]


def test_a_slower_branch_fails_in_any_ci(reader):
    repository, slow = history(reader.folder)
    repository.git("switch", "-c", "request")
    repository.git("branch", "--force", "main", f"{slow}~")
    python(reader.folder / ".venv", 0, 0)
    assert f"git revert {slow[:12]}" in reader.follow("Check a pull request", code=1)[0]


def test_a_night_is_recorded_shown_and_accepted(reader, tmp_path):
    environment = {"existing": f"python:{python(tmp_path / 'venv', 1, FAST)}"}
    reader.shell.write("nightly.yaml", {"environment": environment, "scenarios": [SCENARIO]})
    reader.follow("Watch a GPU runner every night")
    assert reader.shell.json("history")["nights"] == 1


@pytest.mark.packages
@pytest.mark.skipif(not shutil.which("apptainer"), reason="apptainer is not installed")
def test_what_was_built_is_compared_in_a_job_with_no_network(reader, tmp_path):
    for name, cost in (("old", FAST), ("new", SLOW)):
        reader.shell.write(f"{name}.yaml", {"python": "3.11", "env": {"COST": cost}})
    reader.shell.write("tiny.py", "import os; COST = float(os.environ['COST'])")
    (tmp_path / "envlag").symlink_to(cache.folder("locks").parent)
    reader.shell.variables["SCRATCH"] = str(tmp_path)
    reader.provide("sbatch", 'for job; do :; done; exec unshare --map-current-user --net sh -c "$job"')
    assert "new is 10x slower" in reader.follow("Measure in a Slurm job")[0]


@pytest.mark.packages
def test_what_cannot_be_run_here_is_planned(reader):
    reader.shell.write("nightly.yaml", *blocks("Watch a GPU runner every night", "yaml"))
    assert load_matrix(str(reader.folder / "nightly.yaml")).cells[0].environment.limits.gpus == 1
    for matrix in ("quick", bundled.THREADS / "training-speed-guide/matrix.yaml"):
        assert reader.shell.json("plan", "--matrix", matrix)["cells"]
    for side in re.findall(r"--(?:fast|slow) (\S+)", "\n".join(commands("envlag"))):
        assert reader.shell.json("show", "--env", ROOT / side)["blas"]


def anchors(page):
    tokens = parsed(page)
    titles = (tokens[at + 1].content for at, token in enumerate(tokens) if token.type == "heading_open")
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


@pytest.mark.parametrize(
    "page", [*PAGES, *sorted(bundled.THREADS.glob("*/README.md"))], ids=lambda p: p.parent.name + p.stem
)
def test_every_link_leads_somewhere(page):
    inline = (child for token in parsed(page) for child in token.children or ())
    broken = []
    for link in filter(None, (each.attrs.get("href") or each.attrs.get("src") for each in inline)):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(link)
    assert broken == []


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text(encoding="utf-8")
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in readme] == []


def test_the_reference_lists_every_finding_and_kind_of_cause():
    source = "".join(path.read_text() for path in Path(findings.__file__).parent.glob("*.py"))
    ids = {*re.findall(r'id="([\w-]+)"', source), *re.findall(r'"([\w-]*-python|python-[\w-]+)",', source)}
    listed = set(re.findall(r"`([\w-]+)`", (ROOT / "docs/reference.md").read_text(encoding="utf-8")))
    assert "python-without-pgo" in ids and {*ids, *get_args(KindName)} - listed == set()
