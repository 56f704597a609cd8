import pytest

from envlag.measure.code import code_digest
from envlag.model.scenario import Scenario


@pytest.mark.parametrize("entry", [{"script": "main.py"}, {"module": "main"}])
@pytest.mark.parametrize(
    ("edited", "counts"), [("main.py", True), ("pkg/deep/x.py", True), ("far.py", True), ("other.py", False)]
)
def test_the_digest_follows_imports_and_nothing_else(tmp_path, entry, edited, counts):
    (tmp_path / "pkg/deep").mkdir(parents=True)
    files = {
        "main.py": "import os, pkg.deep as d",
        "pkg/deep/x.py": "from far import y",
        "far.py": "",
        "other.py": "",
    }
    for name, code in files.items():
        (tmp_path / name).write_text(code)
    scenario = Scenario(name="it", folder=tmp_path, **entry)
    before = code_digest(scenario)
    (tmp_path / edited).write_text(files[edited] + "\nchanged = 1")
    assert (code_digest(scenario) != before) == counts
