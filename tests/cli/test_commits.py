import hashlib
import os
import venv
import zipfile
from pathlib import Path

import pytest

from benchmarks.planted import Repository
from envlag.config.sides import recipe
from envlag.measure.commits import at_commit
from envlag.model.matrix import Revision
from envlag.model.scenario import Scenario
from tests.bare import PYTHON

BENCH = "import random, tiny\nprint('cost', tiny.COST * random.uniform(1, 1.01))"
READ = ("--scenario", "bench.py", "--cost", r"cost (\S+)")
HERE = ("--env", f"python:{PYTHON}")
FAST, SLOW, FILE = "COST = 1", "COST = 3", "src/tiny/__init__.py"


@pytest.fixture
def repository(shell):
    shell.write("bench.py", BENCH)
    return Repository(shell.folder)


def why(shell, fast, slow, *flags):
    return shell.json("why", "--fast", f"git:{fast}", "--slow", f"git:{slow}", *READ, *flags)


def found(answer):
    return [(each["kind"], each["last_fast"], each["first_slow"], each["exact"]) for each in answer["causes"]]


def state(folder):
    files = (path for path in sorted(folder.rglob("*")) if path.is_file())
    return {path: hashlib.sha256(path.read_bytes()).digest() for path in files}


@pytest.mark.fast
def test_the_slow_commit_is_found_past_broken_ones_and_nothing_is_touched(shell, repository):
    commits = repository.history(FILE, FAST, SLOW, 41, first_slow=27, broken=(20, 30))
    shell.write(FILE, "COST = 100  # not committed")
    before = state(shell.folder)
    answer = why(shell, commits[0], "main", *HERE)
    assert found(answer) == [("commit", commits[26], commits[27], True)] and answer["launches"] <= 40
    assert answer["commands"] == [f"git revert {commits[27][:12]}"] and answer["causes"][0]["share"] == 1
    assert state(shell.folder) == before
    again = f"--baseline git:{commits[26][:12]} --candidate git:{commits[27][:12]}"
    assert again in Path(answer["run_dir"], "reproduction.md").read_text()
    assert shell.json("why", "--resume", answer["run_dir"])["launches"] == answer["launches"]
    assert f'commit {commits[27][:7]}, "Step 27"' in shell.run("report")[0]


def test_a_broken_commit_beside_the_step_is_not_passed_off_as_innocent(shell, repository):
    commits = repository.history(FILE, FAST, SLOW, 8, first_slow=4, broken=(4,))
    answer = why(shell, commits[0], "main", *HERE)
    assert found(answer) == [("commit", commits[3], commits[5], False)]
    assert answer["causes"][0]["unusable"] == [commits[4]] and "revert" not in answer["commands"][0]


@pytest.mark.parametrize("is_the_merge", [False, True])
def test_a_merge_is_searched_for_the_commit_that_it_brought(shell, repository, is_the_merge):
    start = repository.commit({FILE: "from .a import A\nfrom .b import B\nCOST = 1 + 2 * (A and B)"})
    start = repository.commit({"src/tiny/a.py": f"A = {not is_the_merge}", "src/tiny/b.py": "B = False"})
    repository.git("switch", "-c", "branch")
    branch = repository.history("src/tiny/b.py", "B = False", "B = True", 5, first_slow=2)
    repository.git("switch", "main")
    before = repository.commit({"src/tiny/a.py": "A = True  # by now"})
    repository.git("merge", "--no-edit", "branch")
    merge = repository.git("rev-parse", "HEAD")
    repository.commit({"README": ""})
    answer = why(shell, start, "main", *HERE)
    pair = (before, merge) if is_the_merge else (branch[1], branch[2])
    assert found(answer) == [("commit", *pair, True)] and ("-m 1" in answer["commands"][0]) == is_the_merge


def test_a_fast_side_that_is_the_newer_names_the_commit_that_the_slow_one_lacks(shell, repository):
    commits = repository.history(FILE, SLOW, FAST, 6, first_slow=3)
    assert why(shell, "main", commits[0], *HERE)["commands"] == [f"git cherry-pick {commits[3][:12]}"]


def test_tracked_files_are_the_commits_and_the_others_the_working_trees(shell, repository):
    script = "import tiny; print('cost', tiny.COST * int(open('data/ignored').read()) * FACTOR)"
    repository.commit(
        {FILE: FAST, ".gitignore": "ignored", "data/kept": "", "bench.py": f"FACTOR = 1; {script}"}
    )
    repository.commit({"bench.py": f"FACTOR = 2; {script}"})
    shell.write("data/ignored", "7")
    answer = shell.json("compare", "--baseline", "git:HEAD~", "--candidate", "git:HEAD", *READ, *HERE)
    assert (answer["verdict"], answer["ratio"], answer["baseline"]) == ("slower", pytest.approx(2), "HEAD~")


@pytest.mark.parametrize("place", ["below", "outside", "committed later"])
def test_the_commits_modules_are_imported_wherever_the_script_is(shell, repository, tmp_path, place):
    commits = repository.history("tiny/__init__.py", FAST, SLOW, 2, first_slow=1)
    if place == "committed later":
        repository.commit({"bench.py": BENCH})
    elif place == "below":
        (folder := shell.folder / "benchmarks").mkdir()
        shell.folder = folder
        shell.write("bench.py", BENCH)
    script = "bench.py"
    if place == "outside":
        (script := tmp_path / "elsewhere/bench.py").parent.mkdir()
        script.write_text(BENCH)
    sides = "--baseline", f"git:{commits[0]}", "--candidate", "git:main"
    answer = shell.json("compare", *sides, "--scenario", script, *READ[2:], *HERE)
    assert answer["ratio"] == pytest.approx(3, rel=0.02)


@pytest.mark.parametrize("way", ["path", "finder"])
def test_an_editable_install_gives_way_to_the_commit_in_any_layout(shell, repository, tmp_path, way):
    commits = repository.history("backend/tiny/__init__.py", FAST, SLOW, 2, first_slow=1)
    venv.create(tmp_path / "venv", symlinks=True)
    site, home = next(tmp_path.glob("venv/lib/*/site-packages")), str(shell.folder / "backend")
    (site / "tiny.pth").write_text(home if way == "path" else "import __editable___tiny_finder")
    (site / "__editable___tiny_finder.py").write_text(f"MAPPING = {{'tiny': {home + '/tiny'!r}}}")
    sides = "--baseline", f"git:{commits[0]}", "--candidate", "git:main"
    answer = shell.json("compare", *sides, *READ, "--env", tmp_path / "venv")
    assert answer["ratio"] == pytest.approx(3, rel=0.02)


def test_changes_that_only_an_install_would_bring_are_not_passed_over_in_silence(shell, repository):
    for version in "12":
        repository.commit(
            {FILE: FAST, "requirements.txt": f"six=={version}", "ext.c": version, "a.md": version}
        )
    answer = shell.json("compare", "--baseline", "git:HEAD~", "--candidate", "git:HEAD", *READ, *HERE)
    assert "changes to ext.c and requirements.txt may have had no effect" in " ".join(answer["notices"])


@pytest.mark.parametrize(
    ("file", "is_shared"),
    [
        ("backend/app/__init__.py", False),
        ("app/inner/__init__.py", True),
        ("src/space/app/__init__.py", True),
        ("tests/unit/__init__.py", True),
    ],
)
def test_commits_share_a_build_only_where_their_own_code_is_found_without_one(repository, file, is_shared):
    repository.commit({"manage.py": "", "app/__init__.py": ""})
    like = {"repository": repository.folder, "project": ".", "has_own_environment": True}
    one, other = (
        recipe(Revision(commit=each, **like)) for each in repository.history(file, FAST, SLOW, 2, 1)
    )
    assert (one == other) == is_shared


def test_a_file_that_is_only_staged_comes_from_the_working_tree(shell, repository):
    repository.history(FILE, FAST, SLOW, 2, first_slow=1)
    shell.write("bench.py", f"import helper\n{BENCH}")
    repository.git("add", str(shell.write("helper.py", "")))
    answer = shell.json("compare", "--baseline", "git:HEAD~", "--candidate", "git:HEAD", *READ, *HERE)
    assert answer["verdict"] == "slower"


@pytest.mark.parametrize("is_built", [False, True])
def test_an_extension_compiled_in_place_never_hides_a_commits_own(shell, repository, tmp_path, is_built):
    commit = repository.commit({FILE: FAST, "src/tiny/core.c": "", "setup.py": ""})
    shell.write(extension := "src/tiny/core.cpython-311-x86_64-linux-gnu.so", "")
    revision = Revision(repository=shell.folder, commit=commit, has_own_environment=is_built)
    scenario = Scenario(name="bench", folder=shell.folder, script="bench.py")
    assert (at_commit(scenario, revision, tmp_path / "scratch").root / extension).exists() != is_built


def test_a_commit_beside_the_working_tree_is_one_difference_among_others(shell, repository):
    repository.commit({"tiny.py": FAST})
    shell.write("tiny.py", SLOW)
    answer = shell.json(
        "why", "--fast", "git:HEAD", *HERE, "--slow", shell.here("now.yaml", env={"A": 1}), *READ
    )
    assert [(cause["kind"], cause["slow"]) for cause in answer["causes"]] == [("commit", None)]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (("git:nowhere", "git:HEAD"), "`nowhere` is no commit"),
        (("git:--all", "git:HEAD"), "is no commit"),
        (("git:", "git:HEAD"), "names no commit"),
        ((f"python:{PYTHON}", f"python:{PYTHON}"), "`--env` is the environment for `git:REV`"),
    ],
)
@pytest.mark.fast
def test_a_side_that_is_no_commit_is_refused(shell, repository, words, message):
    repository.commit({FILE: FAST})
    assert message in shell.run("why", "--fast", words[0], "--slow", words[1], *READ, *HERE, code=2)[1]


def wheel(folder, name, version, text):
    path = folder / f"{name}-{version}-py3-none-any.whl"
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr(f"{name}/__init__.py", text)
        info = f"{name}-{version}.dist-info"
        archive.writestr(f"{info}/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n")
        archive.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        archive.writestr(f"{info}/RECORD", "")
    return path


@pytest.mark.packages
@pytest.mark.parametrize("culprit", ["dependency", "code"])
def test_code_is_told_from_dependencies_where_a_commit_changes_both(shell, repository, tmp_path, culprit):
    old, new = (
        wheel(tmp_path, "dep", v, text)
        for v, text in (("1", FAST), ("2", SLOW if culprit == "dependency" else FAST))
    )
    code = "import dep\nCOST = dep.COST * {}"
    first = repository.commit(
        {"requirements.txt": f"{old}\n", "tiny.py": code.format(1), ".python-version": "3.11"}
    )
    last_fast = repository.commit({"README": ""})
    first_slow = repository.commit(
        {"requirements.txt": f"{new}\n", "tiny.py": code.format(3 if culprit == "code" else 1.0)}
    )
    repository.commit({"README": "more"})
    answer = why(shell, first, "main", "--runtime", "local")
    assert found(answer)[0] == ("commit", last_fast, first_slow, True)
    assert [cause["name"] for cause in answer["causes"]] == ["commit", *["dep"] * (culprit == "dependency")]
    assert answer["commands"][0].startswith("git revert" if culprit == "code" else "pip install")


@pytest.mark.packages
def test_a_slow_release_is_followed_to_its_commit_in_a_clone(shell, tmp_path):
    source = Repository(tmp_path / "source")
    commits = source.history(FILE, FAST, SLOW, 9, first_slow=6)
    source.git("tag", "v1.0", commits[0])
    source.git("tag", "-am", "Release", "tiny-1.1", commits[-1])
    sides = [
        shell.write(
            f"{name}.yaml", {"python": "3.11", "pip": [os.fspath(wheel(tmp_path, "tiny", version, text))]}
        )
        for name, version, text in (("old", "1.0", FAST), ("new", "1.1", SLOW))
    ]
    shell.write("bench.py", BENCH)
    words = "--fast", sides[0], "--slow", sides[1], "--source", source.folder, "--runtime", "local"
    answer = shell.json("why", *words, *READ)
    assert [cause["name"] for cause in answer["causes"]] == ["tiny", "commit"], answer["notices"]
    assert found(answer)[1] == ("commit", commits[5], commits[6], True) and Path(answer["fix"]).exists()
