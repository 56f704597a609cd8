import json

import pytest

from envlag.config.environments import EnvironmentReader, load_environment, summarise
from envlag.config.settings import build_environment
from envlag.pastes import poetry_specs
from envlag.pastes.needs import settled
from envlag.text.nodes import argument
from tests.pastes import forms

PYPROJECT = '''\
[project]
name = "My_App"
requires-python = ">=3.8,<3.11"
readme = { content-type = "text/markdown", text = """
```
$ pip list
prose==1
```
""" }
dependencies = ["Sim[fast]==0.29", "bar; os_name == 'nt'"]
[project.optional-dependencies]
docs = ["pages>=1.4"]
all = ["my-app[docs,all]; python_version >= '3.9'"]
[dependency-groups]
lint = ["tidy"]
dev = ["probe", { include-group = "lint" }]
'''
POETRY_PROJECT = """\
[tool.poetry]
name = "app"
[tool.poetry.dependencies]
python = "^3.9"
sim = { version = "^0.29", extras = ["fast"] }
arrays = [{ version = "^1.24", python = "<3.10" }, { version = "^1.26", python = ">=3.10" }]
pages = { version = "~1.4", optional = true }
[tool.poetry.extras]
docs = ["pages"]
[tool.poetry.group.dev.dependencies]
probe = "*"
"""


def tables(**packages):
    return "".join(
        f'\n[[package]]\nname = "{name}"\nversion = "1"\n{rest}\n' for name, rest in packages.items()
    )


def conda(name):
    return f"https://example.org/conda-forge/noarch/{name}-1-py_0.conda"


# The project needs sim, whose extra needs jit. Its extra `docs` needs pages, and its group `dev` probe.
LOCKS = {
    "uv.lock": "version = 1\n"
    + tables(
        app='source = { editable = "." }\ndependencies = [{ name = "sim", extra = ["fast"] }]\n'
        'optional-dependencies.docs = [{ name = "pages" }]\ndev-dependencies.dev = [{ name = "probe" }]',
        sim='optional-dependencies.fast = [{ name = "jit" }]',
        jit="",
        pages="",
        probe="",
    ),
    "poetry.lock": tables(
        sim='groups = ["main", "dev"]',
        jit='groups = ["main"]',
        pages='groups = ["main"]\noptional = true\nmarkers = "extra == \\"docs\\""',
        probe='groups = ["dev"]',
    )
    + '[extras]\ndocs = ["pages"]\n[metadata]\nlock-version = "2.1"\npython-versions = "^3.9"\n',
    "poetry-1.1.lock": tables(
        sim='category = "main"\ndependencies.jit = { version = "*", optional = true }',
        jit='category = "main"',
        pages='category = "main"\noptional = true',
        probe='category = "dev"',
    )
    + '[extras]\ndocs = ["pages"]\n[metadata]\nlock-version = "1.1"\npython-versions = "^3.9"\n',
    "pdm.lock": '[metadata]\ngroups = ["default", "dev", "docs"]\nlock_version = "4.5.0"\n'
    + tables(sim='groups = ["default"]\nextras = ["fast"]')
    + tables(
        sim='groups = ["default"]',
        jit='groups = ["default"]',
        pages='groups = ["docs"]',
        probe='groups = ["dev"]',
    ),
    "conda-lock.yml": "version: 1\npackage:\n"
    + "".join(
        f"- name: {name}\n  manager: conda\n  platform: {platform}\n  dependencies:\n    python: '>=3'\n"
        f"    pip: ''\n  url: {conda(name)}\n  category: {category}\n"
        for name, platform, category in [
            ("apple", "osx-arm64", "main"),
            *(("sim", "linux-64", "main"), ("sim", "linux-64", "dev"), ("jit", "linux-64", "main")),
            *(("pages", "linux-64", "docs"), ("probe", "linux-64", "dev")),
        ]
    ),
    "pixi.lock": "version: 6\nenvironments:\n"
    + "".join(
        f"  {name}:\n    packages:\n      win-64:\n      - conda: {conda('window')}\n      linux-64:\n"
        + "".join(f"      - conda: {conda(each)}\n" for each in ["sim", *more])
        + "      - pypi: https://example.org/jit-1-py3-none-any.whl\n      - pypi: ./\n"
        for name, more in {"default": [], "docs": ["pages"], "dev": ["probe"]}.items()
    )
    + "packages:\n- pypi: https://example.org/jit-1-py3-none-any.whl\n  name: jit\n  version: 1\n"
    "  requires_dist:\n  - other>=1\n- pypi: ./\n  name: app\n",
}
PIPFILE_LOCK = json.dumps(
    {
        "_meta": {"requires": {"python_version": "3.9"}, "sources": [{"url": "https://example.org/simple"}]},
        "default": {
            "app": {"editable": True, "path": "."},
            "fork": {"git": "https://example.org/fork.git", "ref": "c0"},
            "sim": {"version": "==1", "markers": "python_version >= '3.8'"},
        },
        "develop": {"probe": {"version": "==1"}, "sim": {"version": "==1"}},
    },
    indent=4,
)


def read(name, trusted=False, **choice):
    return build_environment(EnvironmentReader(trusted, **choice).read(argument(name))[0])


def held(name, **choice):
    return set(summarise(read(name, **choice)).packages)


@pytest.mark.parametrize("name", LOCKS)
def test_a_lock_gives_the_main_dependencies_and_what_is_asked_for(write, refusal, name):
    write(name, LOCKS[name])
    assert held(name) == {"sim", "jit"}
    assert held(name, extras=["Docs"]) == {"sim", "jit", "pages"}
    assert held(name, groups=["dev"]) == {"sim", "jit", "probe"}
    error = refusal(lambda: read(name, extras=["doc"]))
    assert "no extra `doc`" in error.what
    assert "Did you mean `docs`?" in error.fix
    assert "dev" in refusal(lambda: read(name, groups=["tests"])).fix


@pytest.mark.parametrize("text", [*LOCKS.values(), PIPFILE_LOCK, POETRY_PROJECT], ids=range(len(LOCKS) + 2))
def test_it_reads_the_same_inside_an_issue(write, text):
    for wrapping in forms.WRAPPINGS:
        assert read(write("issue", wrapping(text + "\n"))).pip == read(write("alone", text)).pip
        assert held("issue") == held("alone")


def test_pyproject(write):
    write("pyproject.toml", PYPROJECT)
    main = ("sim[fast]==0.29", 'bar; os_name == "nt"')
    assert read("pyproject.toml").pip == main
    assert read("pyproject.toml", extras=["all"]).pip == (*main, 'pages>=1.4; python_version >= "3.9"')
    assert read("pyproject.toml", groups=["dev"]).pip == (*main, "probe", "tidy")
    assert "Extras that are left out: all, docs." in read("pyproject.toml").paste.warnings


@pytest.mark.parametrize(
    ("wanted", "held_to", "shown"),
    [
        (">=3.8,<3.11", None, "3.10"),
        (">=3.12", None, "3.12"),
        (">=3.9", None, None),
        ("==3.9.*", "3.9", "3.9"),
        (">=3.10.12,<3.11", "3.10", "3.10"),
        ("==3.10.12", "3.10.12", "3.10.12"),
    ],
)
def test_requires_python(write, wanted, held_to, shown):
    environment = read(write("pyproject.toml", f'[project]\nname = "a"\nrequires-python = "{wanted}"'))
    assert (environment.python, summarise(environment).python) == (held_to, shown)


def test_poetrys_pyproject(write):
    environment = read(write("pyproject.toml", POETRY_PROJECT), extras=["docs"], groups=["dev"])
    assert environment.paste.requires_python == ">=3.9,<4"
    assert environment.pip == (
        "sim[fast]<0.30,>=0.29",
        'arrays<2,>=1.24; python_version < "3.10"',
        'arrays<2,>=1.26; python_version >= "3.10"',
        "pages<1.5,>=1.4",
        "probe",
    )


@pytest.mark.parametrize(
    ("constraint", "specifier"),
    [
        ("^0.0.3", ">=0.0.3,<0.0.4"),
        ("^0.0", ">=0.0,<0.1"),
        ("^0", ">=0,<1"),
        ("~1", ">=1,<2"),
        ("~=1.2", "~=1.2"),
        ("1.2.*", "==1.2.*"),
        (">= 1.2 < 2", ">=1.2,<2"),
        ("~2.7 || ^3.6", ">=3.6,<4"),
        ("2.1.0+cpu", "==2.1.0+cpu"),
    ],
)
def test_poetrys_constraints(constraint, specifier):
    assert poetry_specs.specifier(constraint) == specifier


def test_an_old_poetry_lock_takes_its_groups_from_the_pyproject_beside_it(write):
    lock = tables(
        sim='dependencies.arrays = ">=1"\ndependencies.jit = { version = "*", optional = true }\n'
        'dependencies.colour = { version = "*", markers = "os_name == \\"nt\\"" }\n'
        'extras.fast = ["jit (>=1)"]',
        jit="",
        colour="",
        pages="optional = true",
        probe="",
    )
    lock += "".join(f'[[package]]\nname = "arrays"\nversion = "{each}"\n' for each in ("1.24", "1.26"))
    write("poetry.lock", f'{lock}[metadata]\nlock-version = "2.0"\npython-versions = "^3.9"\n')
    assert held("poetry.lock") == {"sim", "jit", "colour", "arrays", "probe"}
    assert "all are taken" in " ".join(read("poetry.lock").paste.warnings)

    write("pyproject.toml", POETRY_PROJECT.replace('"^1.24"', '"~1.24"'))
    *others, old, new = read("poetry.lock").pip
    assert others == ["sim==1", "jit==1", 'colour==1; os_name == "nt"']
    assert (old[:12], '"3.9"' in old, '"3.10"' in old) == ("arrays==1.24", True, False)
    assert (new[:12], '"3.9"' in new, '"3.10"' in new) == ("arrays==1.26", False, True)
    assert held("poetry.lock", extras=["docs"], groups=["dev"]) - held("poetry.lock") == {"pages", "probe"}


def test_an_old_pdm_lock_does_too(write):
    lock = tables(sim='extras = ["fast"]\ndependencies = ["sim==1", "jit>=1"]')
    write("pdm.lock", '[metadata]\nlock_version = "4.2"\n' + lock + tables(sim="", jit="", probe="", tidy=""))
    write("pyproject.toml", PYPROJECT)
    assert held("pdm.lock") == {"sim", "jit"}
    assert held("pdm.lock", groups=["lint"]) == {"sim", "jit", "tidy"}
    assert "lacks: pages" in " ".join(read("pdm.lock", extras=["docs"]).paste.warnings)


def test_pixis_platforms_may_have_names_of_their_own(write):
    platforms = "platforms:\n- {name: p1, subdir: win-64}\n- {name: p2, subdir: linux-64}\n"
    write("pixi.lock", platforms + LOCKS["pixi.lock"].replace("win-64", "p1").replace("linux-64", "p2"))
    assert held("pixi.lock") == {"sim", "jit"}
    assert "It comes from" not in " ".join(read("pixi.lock").paste.warnings)


def test_pipfile_lock(write):
    environment = read(write("Pipfile.lock", PIPFILE_LOCK), trusted=True, groups=["dev"])
    assert (environment.python, environment.indexes) == ("3.9", ("https://example.org/simple",))
    assert environment.pip == (
        "fork @ git+https://example.org/fork.git@c0",
        'sim==1; python_version >= "3.8"',
        "probe==1",
    )
    assert held("Pipfile.lock") == {"fork", "sim"}


def test_uvs_conflicting_extras_pick_a_build(write):
    need = "{{ name = 'sim', version = '{}', marker = \"extra == 'extra-3-app-{}' and os_name == 'posix'\" }}"
    root = (
        f"source = {{ virtual = '.' }}\ndependencies = [{need.format('1', 'cpu')}, {need.format('2', 'gpu')}]"
    )
    lock = tables(app=f"{root}\noptional-dependencies = {{ cpu = [], gpu = [] }}", sim="")
    write("uv.lock", f'version = 1\n{lock}[[package]]\nname = "sim"\nversion = "2"')
    assert read("uv.lock").pip == ()
    assert read("uv.lock", extras=["gpu"]).pip == ('sim==2; os_name == "posix"',)


@pytest.mark.parametrize(
    ("marker", "left"),
    [
        ("extra == 'a'", ""),
        ("extra != 'a'", None),
        ("'b' in extras or 'g' in dependency_groups", ""),
        ("os_name == 'nt' and extra == 'b' or (os_name == 'x' and extra == 'A')", 'os_name == "x"'),
    ],
)
def test_a_marker_keeps_only_what_extras_do_not_settle(marker, left):
    assert settled(marker, {"a"}, {"g"}) == left


def test_a_package_from_elsewhere_is_not_taken_from_the_index(write):
    text = '[project]\ndependencies = ["a", "b", "c"]\n[tool.uv.sources]\nb = { workspace = true }\n'
    write("pyproject.toml", text + 'c = { git = "https://example.org/c", tag = "v1" }')
    assert read("pyproject.toml").pip == ("a",)
    assert read("pyproject.toml", trusted=True).pip == ("a", "c @ git+https://example.org/c@v1")


def test_dependencies_that_setuptools_reads_from_a_file(write):
    write("needs.txt", "sim==1")
    text = '[project]\ndynamic = ["dependencies"]\n[tool.setuptools.dynamic]\ndependencies.file = "needs.txt"'
    assert read(write("pyproject.toml", text)).pip == ("sim==1",)


def test_a_plain_list_has_no_extras(write, refusal):
    reader = EnvironmentReader(extras=["docs"])
    assert (
        "`--extra` is for a project"
        in refusal(reader.check_used, [reader.load(write("list", "a==1"))[0]]).what
    )


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("Dockerfile", "FROM python:3.11\nRUN pip install numpy==1.26.4", "`dockerfile:Dockerfile`"),
        ("gpu", "# base\nARG V\nFROM x:$V\nRUN pip install \\\n  a==1 \\\n  b==2", "`dockerfile:gpu`"),
        ("issue", "Mine:\n```\nFROM x\nRUN pip install \\\na==1\n```", "`dockerfile:PATH`"),
        ("Dockerfile.gpu", "a==1", "`dockerfile:Dockerfile.gpu`"),
        ("gpu", "arg A=1 \\\n B=2\nfrom x as y\nlabel a=b\nrun pip install \\\na==1", "`dockerfile:gpu`"),
        ("issue", "Mine:\n\nFROM x\nRUN pip install \\\n# why\na==1 \\\nb==2", "`dockerfile:PATH`"),
        ("settings", "[metadata]\nname = a\n[options]\ninstall_requires =\n  a==1", "this is a setup.cfg"),
        ("setup.cfg", "[options]\ninstall_requires =\n  a==1\n  b==2", "this is a setup.cfg"),
        ("setup.py", "setup(install_requires=[\n'a==1',\n])", "this is a setup.py"),
        ("Pipfile", '[packages]\na = "==1"', "Pipfile.lock"),
        ("pixi.toml", '[project]\nname = "a"\n[dependencies]\nb = "*"', "pixi.lock"),
        ("pyproject.toml", '[build-system]\nrequires = [\n"a==1",\n]', "does not list"),
        ("pyproject.toml", '[project]\ndynamic = ["dependencies"]', "does not list"),
        (
            "pyproject.toml",
            '[project]\ndependencies = [\n"a==1"\n"b==1"]',
            "pyproject.toml:4: not valid TOML",
        ),
        ("pyproject.toml", '[project]\ndependencies = "a==1"', "should be a list"),
        ("pyproject.toml", '[project]\ndependencies = [\n"a=1"]', "`a=1` on line 3 is not a requirement"),
        ("poetry.lock", "a==1", "not valid TOML"),
        ("pixi.lock", "environments:\n\tdefault:", "indented with a tab"),
        ("pixi.lock", "", "it has no keys"),
        ("Pipfile.lock", PIPFILE_LOCK[:200], "not valid JSON"),
        ("pixi.lock", "version: " + "[" * 100_000, "not valid YAML"),
        ("conda-lock.yml", "package:\n- manager: conda\n  name: a", "'platform' is missing"),
    ],
    ids=lambda text: text[:20],
)
def test_a_file_of_a_known_kind_is_never_read_as_loose_requirements(write, refusal, name, text, message):
    assert message in str(refusal(load_environment, write(name, text)))
