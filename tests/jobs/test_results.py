"""What is said beside a run's verdicts."""

from types import SimpleNamespace

import pytest

from envlag.jobs.results import _from_the_working_folder
from envlag.model.environment import Environment
from envlag.model.lock import PypiPackage
from envlag.model.matrix import Cell, Matrix
from envlag.model.scenario import Scenario


def notices(scenario, pip=(), contents=()):
    cells = (Cell(name="a", environment=Environment(pip=pip)),)
    plan = SimpleNamespace(matrix=Matrix(name="m", cells=cells, scenarios=(scenario,)))
    locks = {
        str(n): SimpleNamespace(pypi=[PypiPackage(name="tiny", version="1", content=content)])
        for n, content in enumerate(contents)
    }
    return list(_from_the_working_folder(plan, locks))


@pytest.mark.parametrize("differs", [True, False])
def test_code_that_differs_and_is_run_from_the_working_folder_is_named(tmp_path, differs):
    for side, code in (("old", "1"), ("new", "2" if differs else "1")):
        (tmp_path / side / "tiny").mkdir(parents=True)
        (tmp_path / side / "tiny/__init__.py").write_text(code)
    new = tmp_path / "new"
    script = Scenario(name="s", folder=new / "tiny", working_folder=new, script="__init__.py")
    found = notices(script, pip=(f"{tmp_path / 'old'}[plot]",))
    assert ["tiny/__init__.py" in each for each in found] == [True] * differs
    found = notices(Scenario(name="s", folder=new, module="tiny"), contents=("a", "b" if differs else "a"))
    assert ["differ in tiny" in each for each in found] == [True] * differs
