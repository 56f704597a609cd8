import os

import pytest

import envlag
from envlag.config.environments import dump_environment, environment_name, load_environment
from envlag.jobs.flags import Flags

BUILT = '[build-system]\nrequires = ["setuptools"]\n'
PROJECT = """
[project]
name = "Tiny_RL"
version = "1"
requires-python = ">=3.10"
dependencies = ["six", "idna"]
optional-dependencies = {plot = ["cycler"]}
[dependency-groups]
dev = ["pytest"]
"""
LOCK = """version = 1
[[package]]
name = "tiny-rl"
source = { editable = "." }
dependencies = [{ name = "six" }]
[[package]]
name = "six"
version = "1.16.0"
"""


@pytest.mark.parametrize(
    ("files", "pip"),
    [
        (
            {"pyproject.toml": BUILT + PROJECT, "uv.lock": LOCK, "requirements.txt": "x==1"},
            ["six==1.16.0", "."],
        ),
        ({"pyproject.toml": PROJECT, "uv.lock": LOCK, "src/a.py": ""}, ["six==1.16.0"]),
        ({"pyproject.toml": PROJECT, "src/a.py": ""}, ["idna", "six", "."]),
        ({"pyproject.toml": PROJECT}, ["idna", "six"]),
        ({"pyproject.toml": f"{BUILT}{PROJECT}[tool.poetry]\npackage-mode = false"}, ["idna", "six"]),
        ({"pyproject.toml": BUILT + PROJECT, "requirements.txt": "six==1.0"}, ["idna", "six==1.0", "."]),
        ({"pyproject.toml": "[tool.ruff]", "setup.py": ""}, ["."]),
        ({"setup.py": "", "requirements.txt": "six==1.0\n-e .[a]"}, ["six==1.0", ".[a]"]),
        ({"requirements.txt": "six==1.0"}, ["six==1.0"]),
    ],
)
def test_a_project_is_its_lock_or_else_its_lists_and_itself_if_it_is_a_package(write, files, pip):
    for name, text in files.items():
        write(f"rl.v2/{name}", text)
    environment = load_environment("rl.v2")
    assert {text.replace(os.path.abspath("rl.v2"), ".") for text in environment.pip} == set(pip)
    assert not environment.is_untrusted and environment_name("rl.v2/") == "rl.v2"
    assert any("not a package" in each for each in environment.paste.warnings) != pip[-1].startswith(".")
    assert load_environment(write("again.yaml", dump_environment(environment))) == environment


def test_extras_groups_and_the_projects_python_are_taken(write):
    write("rl/pyproject.toml", BUILT + PROJECT)
    write("rl/.python-version", "\ufeff3.12.1\r\n")
    shown = envlag.show("rl", extra="Plot", group=["dev"])
    assert (shown.python, sorted(shown.packages)) == ("3.12", ["cycler", "idna", "pytest", "six", "tiny-rl"])
    assert shown.pip[-1] == f"{os.path.abspath('rl')}[plot]"


@pytest.mark.parametrize(
    ("env", "flags", "said"),
    [
        ("data", {}, "no venv, no conda environment and no project"),
        ("rl", {"extra": "plto"}, "Did you mean `plot`"),
        ("old", {"group": "dev"}, "no group `dev`"),
        ("broken", {}, "broken/pyproject.toml:1: not valid TOML"),
        ("boxed", {}, "write `dockerfile:boxed`"),
        ("dockerfile:rl", {}, "there is no file"),
        ("image:a", {"extra": "plot"}, "there is none here"),
        ("image:a", {"cpu_builds": True}, "has no use here"),
    ],
)
def test_a_folder_or_a_choice_that_makes_no_sense_is_refused(write, refusal, env, flags, said):
    files = {"rl/pyproject.toml": PROJECT, "old/setup.py": "", "broken/pyproject.toml": "[project]]"}
    for name, text in (files | {"boxed/Dockerfile": "FROM a"}).items():
        write(name, text)
    assert said in str(refusal(Flags.of(env=env, **flags).cells))


@pytest.mark.parametrize("mark", ["pyvenv.cfg", "conda-meta/history"])
def test_a_venv_or_a_conda_prefix_is_its_python(write, mark):
    write(f"env/{mark}")
    os.chmod(write("env/bin/python"), 0o755)
    assert load_environment("env") == load_environment("python:./env")


def test_a_dockerfile_is_named_after_its_folder_and_shown_without_a_build(write):
    name = write("app/Dockerfile", "FROM example.org/python\nRUN pip install numpy==1.26.4")
    assert envlag.show(f"dockerfile:{name}").packages == {}
    assert environment_name(f"dockerfile:{name}") == environment_name("dockerfile:app") == "app"


def test_a_choice_passes_over_the_sides_that_have_no_use_for_it(write):
    write("rl/pyproject.toml", PROJECT)
    write("freeze.txt", "six==1.0")
    write("m.yaml", "axes: {environment: [rl, freeze.txt, 'image:a']}\nscenarios: [train.py]")
    cells = Flags.of(matrix="m.yaml", extra="plot", cpu_builds=True).cells().cells
    found = [(cell.name, "cycler" in cell.environment.pip, cell.environment.cpu_builds) for cell in cells]
    assert found == [("rl", True, True), ("freeze", False, True), ("a", False, False)]


def test_pip_follows_requirements_files(write):
    write("r/lib/setup.py")
    write("r/base.txt", "idna \\\n  --hash=sha256:00  # why\n-r all.txt\n")
    write("r/all.txt", "-r base.txt\nsix==1.0\n-e ./r/lib\n-e git+https://example.org/a.git@v1#egg=b")
    assert load_environment(write("env.yaml", "pip: [-r r/all.txt, cycler]")).pip == (
        *("idna", "six==1.0", os.path.abspath("r/lib")),
        *("b @ git+https://example.org/a.git@v1#egg=b", "cycler"),
    )


@pytest.mark.parametrize(
    ("line", "fix"),
    [
        ("numpy=1.2", "numpy==1.2"),
        ("-i https://example.org", "indexes"),
        ("-r gone.txt", "requirements file"),
    ],
)
def test_a_line_of_a_requirements_file_that_cannot_be_followed_is_named(write, refusal, line, fix):
    write("r.txt", f"six \\\n  --hash=sha256:00\n{line}")
    error = refusal(load_environment, write("env.yaml", "pip: -r r.txt"))
    assert "r.txt:3: " in error.what and fix in error.fix


def test_a_stale_lock_and_a_file_that_is_passed_over_are_named(write):
    write("rl/pyproject.toml", PROJECT.replace('"six"', '"six>=1.17"'))
    write("rl/uv.lock", LOCK)
    write("rl/requirements.txt", "x==1")
    said = " ".join(load_environment("rl").paste.warnings)
    assert "requirements.txt is not read" in said and "uv.lock is out of date" in said
    assert "six>=1.17" in said and "idna" in said
    write("rl/pyproject.toml", PROJECT.replace('"six", "idna"', '"six>=1.16"'))
    assert "out of date" not in " ".join(load_environment("rl").paste.warnings)


def test_a_bare_requirement_does_not_undo_a_pin(write):
    write("rl/pyproject.toml", PROJECT.replace('"six"', '"six==1.15.0"'))
    write("rl/requirements.txt", "six\nidna==2.10")
    assert set(load_environment("rl").pip) == {"six==1.15.0", "idna==2.10"}
