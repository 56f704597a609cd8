from pathlib import Path

from envlag.jobs.nightly import view
from envlag.render import html, markdown
from envlag.store.baselines import cell_folder
from tests.jobs.nightly.made_up_nights import SCIPY, hostile, night


def test_a_masked_cell_keeps_its_number_and_the_link_to_its_evidence():
    name = "API_TOKEN=***-12"
    broken = night(0, name=name, status="broken", problem="No.", runs=(f"{cell_folder(name)}/compare",))
    page = html.render(view.blocks(broken, Path()))
    assert f"{name}: " in page and f">{cell_folder(name)}/compare/report.html</a>" in page


def test_a_regression_comes_with_its_cause_and_fix_before_the_table():
    text = markdown.render(view.blocks(night(0, ratio=5, causes=(SCIPY,), fix=("pip install it",)), Path()))
    said = [
        "scipy 1.14.1 -> 1.15.0 made train in mkl 5.0x slower",
        "**Cause:** scipy",
        "pip install it",
        "| cell |",
    ]
    assert sorted(said, key=text.index) == said


def test_any_text_stays_text():
    for each in hostile():
        page = html.render(view.blocks(each, Path()))
        assert "<script" not in page and "<img" not in page and "hunter2" not in page
