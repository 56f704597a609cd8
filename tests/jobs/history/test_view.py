"""The page of a history, as Chromium shows it."""

import re

import pytest

from benchmarks.history import record
from envlag.jobs.history import view
from envlag.jobs.history.trends import trace
from envlag.render.redaction import printable
from envlag.store.nights import states
from tests.jobs.nightly.made_up_nights import SCIPY, host, hostile, night
from tests.render.made_up import HOSTILE
from tests.render.test_page import tab  # noqa: F401


def rendered(nights, folder):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ENVLAG_RESULTS", str(folder))
        return view.page(
            view.blocks(trace(nights, lambda cell, scenario: True, None, {}), [], folder / "page.html")
        )


@pytest.fixture
def show(tab, tmp_path):  # noqa: F811
    def show(nights):
        (tmp_path / "history.html").write_text(rendered(nights, tmp_path), encoding="utf-8")
        tab.goto((tmp_path / "history.html").as_uri())
        tab.evaluate("document.querySelectorAll('details').forEach(part => part.open = true)")
        for width in (340, 660, 1200):
            tab.set_viewport_size({"width": width, "height": 800})
            assert tab.evaluate("document.documentElement.scrollWidth") <= width
        return tab

    return show


def test_causes_packages_and_hosts_are_marked_on_their_nights(show, tmp_path):
    (tmp_path / "kept #1").mkdir()
    (tmp_path / "kept #1" / "report.html").touch()
    new = {"host": host(driver="570"), "lock": "l1", "changes": ("zlib 1 -> 2",)}
    shown = show(
        [
            night(0, folder="removed"),
            night(1, ratio=1, **new),
            night(2, ratio=5, causes=(SCIPY,), folder="kept #1", **new),
        ]
    )
    assert shown.locator(".tick title").all_text_contents() == [
        "2025-03-03: cause: scipy 1.14.1 -> 1.15.0",
        "2025-03-02: zlib 1 -> 2",
        "2025-03-02: host: driver none -> 570",
    ]
    assert shown.evaluate("[...document.querySelectorAll('.nightly a')].map(a => a.href)") == [
        (tmp_path / "kept #1" / "report.html").as_uri()
    ]
    heights = shown.evaluate(
        "[...document.querySelector('.plot').querySelectorAll('circle')].map(c => c.cy.baseVal.value)"
    )
    assert heights[0] == heights[1] > heights[2]


def test_any_text_stays_text(show):
    shown = show(hostile())
    assert shown.locator("script, img, blink").count() == 0
    assert "hunter2" not in shown.content()
    for text in HOSTILE:
        assert printable(f"{text} in {text}".replace("\x1b[31m", "")) in shown.text_content("#latest")


def test_a_long_history_draws_every_night_in_few_elements(show, tmp_path):
    record(tmp_path, 400, 1)
    shown = show(states(tmp_path)[0].nights())
    paths = shown.evaluate(
        "[...document.querySelector('.plot').querySelectorAll('path')].map(p => p.getAttribute('d'))"
    )
    assert "".join(paths).count("M") == 400 and len(paths) < 6


@pytest.mark.parametrize("cost", [None, 0.0, -3.0, 1e-15, 1e15, float("inf")])
@pytest.mark.parametrize("unit", ["s", "bytes", "cost", "1/rate"])
@pytest.mark.parametrize("nights", [1, 60])
def test_odd_numbers_are_still_drawn(cost, unit, nights, tmp_path):
    odd = [night(n, 1.0 if n % 2 else cost, ratio=1e12 if n else None, unit=unit) for n in range(nights)]
    assert not re.search(r'="[^"]*\b(nan|inf)\b', rendered(odd, tmp_path))
