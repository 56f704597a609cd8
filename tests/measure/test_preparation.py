import pytest

from envlag.config.matrices import load_matrix
from envlag.locking import conda_packages
from envlag.measure.preparation import Preparation
from envlag.model.environment import Environment, Existing
from envlag.model.errors import BuildFailed
from envlag.model.matrix import Cell, Matrix
from envlag.model.progress import Progress
from envlag.runtimes import surveys
from envlag.runtimes.choice import Runtimes
from envlag.runtimes.contents.assembly import downloading_ahead
from tests.bare import PYTHON


def test_an_interpreter_is_read_again_only_for_variables_that_change_what_it_holds(tmp_path, monkeypatch):
    (tmp_path / "extra-1.0.dist-info").mkdir()
    (tmp_path / "extra-1.0.dist-info/METADATA").write_text("Name: extra\nVersion: 1.0\n")
    variables = [{"A": "1"}, {"A": "2", "MKL_NUM_THREADS": "1"}, {"PYTHONPATH": str(tmp_path)}]
    environments = [Environment(existing=Existing(kind="python", name=str(PYTHON)), env=e) for e in variables]
    cells = [Cell(name=str(number), environment=each) for number, each in enumerate(environments)]
    read, survey = [], surveys.survey
    monkeypatch.setattr(surveys, "survey", lambda ready: read.append(ready) or survey(ready))
    matrix = Matrix(name="it", cells=cells, scenarios=())
    preparation = Preparation(matrix, Runtimes("local", environments), Progress())
    preparation.lock()
    assert len(read) == 2
    assert ["extra" in lock.distributions for lock in preparation.locks.values()] == [False, False, True]
    assert [ready.environment for ready in preparation.ready.values()] == environments


@pytest.mark.packages
def test_what_later_cells_add_is_downloaded_ahead_and_a_failure_is_left_to_the_build(monkeypatch):
    fetched = []

    def fetch(packages, channels, progress):
        fetched.append({package.name for package in packages})
        raise BuildFailed("No network.")

    monkeypatch.setattr(conda_packages, "fetch", fetch)
    matrix = load_matrix("blas")
    preparation = Preparation(matrix, Runtimes("local", []), Progress())
    preparation.lock()
    names = "openblas", "netlib"
    with downloading_ahead([(preparation.locks[name], Environment()) for name in names]) as downloads:
        assert [each.result() for each in downloads] == [None, None]
    (added,) = fetched
    assert "libblas" in added and "python" not in added
