import json
import re
from pathlib import Path

import pytest
import yaml
from jsonschema import Draft202012Validator

from envlag.config.environments import load_environment
from envlag.config.matrices import load_matrix
from envlag.config.scenarios import load_scenario
from envlag.config.values import read_param
from envlag.model.errors import BadInput
from envlag.text.syntax import parse
from schemas.generate import REFERENCE, reference, texts
from tests.jobs.nightly.made_up_nights import SCIPY, night
from tests.render.made_up import KINDS
from tests.render.made_up_why import HUNTS

ROOT = Path(__file__).parents[2]
BUNDLED = {
    "matrix": ["images/matrices/*.yaml", "scenarios/**/matrix.yaml", ".ci/*.yaml"],
    "scenario": ["scenarios/**/scenario.yaml"],
    "thread": ["scenarios/**/thread.yaml"],
}
LOADERS = {
    "environment": load_environment,
    "matrix": load_matrix,
    "scenario": lambda name: load_scenario(name, Path.cwd()),
}


def errors(kind, content):
    schema = json.loads((ROOT / "schemas" / f"{kind}.json").read_text())
    return [error.message for error in Draft202012Validator(schema).iter_errors(content)]


def yaml_errors(kind, text):
    return errors(kind, read_param(parse(text, "file", ROOT)))


def test_the_schemas_are_current():
    stored = {path.name: path.read_text(encoding="utf-8") for path in ROOT.glob("schemas/*.json")}
    assert [name for name, text in texts().items() if stored.get(name) != text] == [], "run ./inv schemas"
    for text in stored.values():
        Draft202012Validator.check_schema(json.loads(text))


def test_the_reference_is_current():
    assert REFERENCE.read_text(encoding="utf-8") == reference() == reference(), "run ./inv schemas"


@pytest.mark.parametrize("kind", BUNDLED)
def test_bundled_files_validate(kind):
    found = {path: yaml_errors(kind, path.read_text()) for glob in BUNDLED[kind] for path in ROOT.glob(glob)}
    assert found and {path: said for path, said in found.items() if said} == {}


def test_every_yaml_block_of_the_docs_says_what_it_is_and_validates():
    pages = [ROOT / "README.md", *ROOT.glob("docs/*.md")]
    blocks = [block for page in pages for block in re.findall(r"```yaml\n(.*?)```", page.read_text(), re.S)]
    assert blocks
    for block in blocks:
        heading = re.match(r"# \S+: an? (environment|matrix|scenario|thread|workflow)\b", block)
        assert heading, f"start it with a line like `# NAME.yaml: a matrix`:\n{block}"
        if heading[1] == "workflow":
            given = yaml.safe_load(block)["jobs"]["speed"]["steps"][-1]["with"]
            assert given.keys() <= yaml.safe_load((ROOT / "action.yml").read_text())["inputs"].keys()
        else:
            assert yaml_errors(heading[1], block) == []


def test_stored_results_and_nights_validate():
    for make in (*KINDS.values(), *HUNTS.values()):
        assert errors("result", json.loads(make().result.model_dump_json())) == []
    assert errors("night", json.loads(night(0, ratio=2, causes=(SCIPY,)).model_dump_json())) == []
    assert errors("result", {"comparisons": [{"scenario": "a"}]})


@pytest.mark.parametrize(
    ("kind", "text", "good"),
    [
        ("environment", "python: 3.10\nblas: MKL\nas_of: 1 March 2024\nnetwork: yes\ncuda:", True),
        ("environment", "pip: numpy\nenv: [A=1]\nlimits.memory: 2GiB\nx-a: 1\nformat: 1", True),
        ("environment", "limits: {cpus: 500m}\nenv.A: off\nparams: {a: [1]}\nmounts: [.:/data]", True),
        ("environment", "pyton: 3.11", False),
        ("environment", "python: [3.11, 3.12]", False),
        ("environment", "limits: {cpu: 1}", False),
        ("environment", "limits.cpu: 1", False),
        ("matrix", "axes: {env: {A: [1, 2]}}\nbaseline: A=2\ninclude: {name: b}\nscenarios: a.py", True),
        ("matrix", "environment:\naxes:\nscenarios: {script: a.py, args: [--n, 1], until: x}", True),
        ("matrix", "axes: {blass: [mkl]}\nscenarios: a.py", False),
        ("matrix", "scenarios: [{script: a.py, arguments: x}]", False),
        ("matrix", "axes: {blas: [mkl]}", False),
        ("scenario", "script: a.py\nneeds: numpy\nphases: on\ndeadline: 90\nargs: -n 1", True),
        ("scenario", "script: [a.py, b.py]", False),
    ],
)
def test_a_schema_and_its_loader_agree(kind, text, good, tmp_path):
    (tmp_path / "a.py").touch()
    (file := tmp_path / f"{kind}.yaml").write_text(text)
    assert (yaml_errors(kind, text) == []) == good
    if good:
        LOADERS[kind](str(file))
    else:
        with pytest.raises(BadInput):
            LOADERS[kind](str(file))
