"""Projects, venvs and Dockerfiles as sides."""

import json
import subprocess
import sys
import tarfile
import venv

import pytest

from envlag.locking import archives, index_settings
from tests import real

READ = ("--scenario", "work.py", "--cost", r"cost (\S+)")
WORK = "import random, tiny; print('cost', tiny.cost * random.uniform(1, 1.01))"
SETUP = """from setuptools import Extension, setup
setup(name="tiny", packages=["tiny"], ext_modules=[Extension("tiny.c", ["c.c"])])
"""
EXTENSION = """#include <Python.h>
static struct PyModuleDef m = {PyModuleDef_HEAD_INIT, "c"};
PyMODINIT_FUNC PyInit_c(void) {
    PyObject *o = PyModule_Create(&m); PyModule_AddIntConstant(o, "cost", COST); return o;
}
"""


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.packages
def test_each_side_runs_its_own_build_of_the_project_even_from_inside_one(shell):
    old = shell.folder.with_name("old")
    for folder, cost in ((old, 1), (shell.folder, 4)):
        compiled = {"setup.py": SETUP, "c.c": EXTENSION.replace("COST", str(cost))}
        write(folder, compiled | {"tiny/__init__.py": "from .c import cost", "work.py": WORK})
    before = contents(old), contents(shell.folder)
    answer = shell.json("compare", "--baseline", old, "--candidate", ".", *READ, "--runtime", "local")
    assert (answer["baseline"], answer["verdict"], round(answer["ratio"])) == ("old", "slower", 4)
    assert (contents(old), contents(shell.folder)) == before


def installed(folder, cost, editable):
    """A venv as pip leaves it. The folder that a copy came from is gone."""
    venv.create(folder, symlinks=True)
    site = folder / "lib/python{}.{}/site-packages".format(*sys.version_info)
    source = folder.with_name(f"{folder.name}-source")
    write(source if editable else site, {"tiny/__init__.py": f"cost = {cost}"})
    files = {
        "tiny-1.0.dist-info/METADATA": "Metadata-Version: 2.1\nName: tiny\nVersion: 1.0\n",
        "tiny-1.0.dist-info/INSTALLER": "pip\n",
        "tiny-1.0.dist-info/direct_url.json": json.dumps(
            {"url": source.as_uri(), "dir_info": {"editable": editable}}
        ),
        "tiny-1.0.dist-info/RECORD": "tiny.pth,,\n" if editable else "tiny/__init__.py,,\n",
    }
    write(site, files | ({"tiny.pth": f"{source}\n"} if editable else {}))
    return folder


@pytest.mark.packages
def test_a_local_package_of_the_same_version_with_other_files_is_the_cause(shell, tmp_path):
    fast, slow = installed(tmp_path / "one", 1, False), installed(tmp_path / "two", 4, True)
    shell.write("work.py", WORK)
    before = contents(tmp_path / "two-source")
    answer = shell.json("why", "--fast", fast, "--slow", slow, *READ)
    assert [(each["kind"], each["name"]) for each in answer["causes"]] == [("package", "tiny")]
    assert f"In two, tiny is imported from {tmp_path / 'two-source'}." in answer["notices"]
    assert contents(tmp_path / "two-source") == before
    assert not any("fix.yaml" in notice for notice in answer["notices"])


@pytest.mark.engine
def test_a_dockerfile_is_built_in_its_folder_or_above_a_docker_folder(shell):
    ready = real.built(real.dated())[0]
    recipe = f"FROM {ready.place.name}\nCOPY cost /cost\n"
    files = {"old/Dockerfile": recipe, "old/cost": "1", "docker/Dockerfile": recipe, "cost": "4"}
    write(shell.folder, files | {"work.py": "print('cost', open('/cost').read())", "bad/Dockerfile": recipe})
    before = set(ready.runtime.built())
    try:
        sides = "--baseline", "dockerfile:old", "--candidate", "dockerfile:docker/Dockerfile"
        assert shell.json("compare", *sides, *READ)["ratio"] == pytest.approx(4)
        assert "cost" in shell.json("doctor", "--env", "dockerfile:bad", code=3)["error"]
    finally:
        for tag in set(ready.runtime.built()) - before:
            if tag.startswith("envlag:dockerfile-"):
                ready.runtime.remove(tag)


@pytest.mark.packages
def test_a_version_is_taken_from_git_without_writing_to_the_project(tmp_path):
    recipe = '[build-system]\nrequires = ["setuptools", "setuptools-scm"]\n'
    recipe += 'build-backend = "setuptools.build_meta"\n'
    recipe += (
        '[project]\nname = "tiny"\ndynamic = ["version"]\n[tool.setuptools_scm]\nversion_file = "src/v.py"'
    )
    write(project := tmp_path / "tiny", {"pyproject.toml": recipe, "src/tiny.py": "", ".github/a": ""})
    for words in ("init", "add .", "commit -m Start", "tag v2.5"):
        git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.org"]
        subprocess.run([*git, *words.split()], cwd=project, check=True, capture_output=True)
    write(project, {"src/new.py": ""})
    before = contents(project)
    with tarfile.open(archives.capture(str(project), index_settings.read(()))) as archive:
        assert b"\nVersion: 2.5\n" in archive.extractfile("source/PKG-INFO").read()
        assert "source/src/new.py" in archive.getnames()
    assert contents(project) == before
