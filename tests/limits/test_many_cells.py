"""What keeps `plan` and `report` quick and readable at many cells. `benchmarks/scale.py` times them."""

import re

import pytest

from benchmarks import scale
from envlag.config.matrices import load_matrix
from envlag.jobs import steps
from envlag.jobs.details import drawn_cells
from envlag.jobs.results import render_again
from envlag.measure.options import Options
from envlag.model.progress import Progress
from envlag.runtimes.local import LocalRuntime
from envlag.store.runs import RunFolder
from tests.render.made_up import made_up_run, wide, with_result


def names(run):
    return [cell.name for cell in run.plan.matrix.cells]


@pytest.mark.skipif(LocalRuntime().platform != "linux-64", reason="only its locks are bundled")
def test_plan_reads_and_looks_up_a_shared_lock_once(tmp_path, monkeypatch):
    asked = []
    monkeypatch.setattr(
        LocalRuntime, "is_built", lambda _, lock, __: asked.append(lock) or lock.blas == "mkl"
    )
    matrix = load_matrix(str(scale.matrix_file(tmp_path, 40)))
    forecast = steps.plan(matrix, Options(runtime="local"), Progress())
    assert len(asked) == len({id(lock.conda[0]) for lock in forecast._locks.values()}) == 4
    assert {cell.name for cell in forecast.cells if cell.ready == "yes"} == {
        f"mkl,CHUNK={number}" for number in range(10)
    }


def test_the_page_draws_both_ends_and_the_files_hold_every_cell(tmp_path):
    done = render_again(RunFolder(scale.stored_run(tmp_path, 100, rounds=1)))
    page, drawn = done.report.read_text(), drawn_cells(done.run)
    assert [name.split(",")[0] for name in drawn] == ["openblas", *["netlib"] * 20, *["mkl"] * 20]
    assert set(re.findall('<div class="label">(.*?)</div>', page)) == set(drawn)
    assert "41 of the 100 environments" in page and "100 launches" in page
    for file in ("report.html", "report.md", "comparisons.csv", "trials.csv", "junit.xml"):
        assert set(re.findall(r"\w+,CHUNK=\d+", (done.folder / file).read_text())) == set(names(done.run))


def test_a_gap_that_was_shown_comes_before_a_larger_one_that_was_not():
    run = made_up_run({"ppo": {f"cell-{n}": 1 + n for n in range(70)}}, rounds=1, noise=0)
    first, *others = run.result.comparisons
    shown = first.model_copy(update={"verdict": first.verdict.model_copy(update={"word": "slower"})})
    assert drawn_cells(with_result(run, comparisons=(shown, *others)))[:3] == [
        "cell-0",
        "cell-1",
        "cell-69",
    ]


def test_cells_that_ran_are_drawn_though_none_was_compared():
    run = with_result(wide(61), comparisons=(), also_compared=())
    run = run.model_copy(update={"trials": run.trials[:5]})
    assert set(drawn_cells(run)) >= {trial.cell for trial in run.trials}


def test_sixty_cells_are_all_drawn():
    run = wide(60)
    assert drawn_cells(run) == names(run)
