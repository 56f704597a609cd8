"""The HTML report, as Chromium shows it."""

import os
import shutil
from collections import Counter

import pytest
from playwright.sync_api import sync_playwright

from envlag.jobs.reports import headline, write
from tests.render.made_up import HOSTILE, KINDS
from tests.render.made_up_why import HUNTS


@pytest.fixture(scope="module")
def tab():
    found = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if not found:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("no Chromium on PATH; install `chromium`")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=found)
        yield browser.new_page(offline=True)
        browser.close()


@pytest.fixture
def show(tab, tmp_path):
    """Opens a run's report. Any console message, error or second request fails the test."""
    heard = []
    listeners = {
        "console": lambda message: heard.append(message.text),
        "pageerror": lambda error: heard.append(str(error)),
        "request": lambda request: heard.append(request.url),
    }
    for event, listener in listeners.items():
        tab.on(event, listener)

    def show(run):
        tab.set_viewport_size({"width": 1200, "height": 800})
        tab.emulate_media(media="screen", color_scheme="light")
        tab.goto(write(run, tmp_path).as_uri())
        return tab

    yield show
    for event, listener in listeners.items():
        tab.remove_listener(event, listener)
    assert heard == [(tmp_path / "report.html").as_uri()]


@pytest.mark.parametrize("kind", ["quick", "troubled", "hostile", "wide", "rate", "empty"])
@pytest.mark.slow
def test_the_page_never_scrolls_sideways(show, kind):
    page = show(KINDS[kind]())
    page.evaluate("document.querySelectorAll('details').forEach(part => part.open = true)")
    for width in (1200, 660, 340):
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") <= width


def test_the_answer_comes_first_and_verdicts_are_in_words(show):
    run = KINDS["quick"]()
    page = show(run)
    assert page.text_content("h1") == headline(run)
    words = [text.split()[1] for text in page.locator("main > .scroll .verdict").all_text_contents()]
    assert Counter(words) == Counter(c.verdict.word for c in run.result.comparisons)
    remarks = page.text_content("main > ul")
    assert all(note in remarks for c in run.result.comparisons for note in c.notes)
    assert "pytorch" in remarks
    listed = page.locator("#differences details:not(:last-child) li")
    assert listed.count() == sum(map(len, run.result.differences.values()))


@pytest.mark.parametrize("kind", ["quick", "troubled", "memory"])
def test_every_sample_and_round_is_drawn(show, kind):
    run = KINDS[kind]()
    page = show(run)
    samples = [t for t in run.trials if t.purpose == "sample" and t.outcome.ending == "done"]
    tips = page.locator("circle.sample title").all_text_contents()
    assert sorted(tip.split(":")[0] for tip in tips) == sorted(f"trial {t.number}" for t in samples)
    assert page.locator(".sample.disturbed").count() == sum(t.outcome.other_load >= 0.5 for t in samples)
    assert page.locator("circle.round").count() == sum(c.verdict.rounds for c in run.result.comparisons)


def test_a_ratio_is_drawn_where_the_axis_says(show):
    run = KINDS["rate"]()
    page = show(run)
    one, two, estimate = (
        float(page.get_attribute(f".ratios {selector}", attribute).rstrip("%"))
        for selector, attribute in ((".one", "x1"), ("text:text-is('2x')", "x"), (".estimate", "x1"))
    )
    assert 2 ** ((estimate - one) / (two - one)) == pytest.approx(
        run.result.comparisons[0].verdict.ratio, 0.01
    )


def test_failed_and_skipped_cells_say_why_and_trials_link_to_their_logs(show):
    run = KINDS["troubled"]()
    page = show(run)
    assert "/dev/shm is full" in page.inner_text("#problems .failed + pre")
    assert "does not run on Arm" in page.inner_text("#problems .notice")
    rows = page.locator("main > .scroll tbody tr").all_inner_texts()
    assert [text.split()[-1] for text in rows[1:]] == ["failed", "skipped"]
    links = page.eval_on_selector_all("#trials td a", "links => links.map(a => a.getAttribute('href'))")
    assert links == [f"trials/{trial.number:04}.log" for trial in run.trials]


def test_hostile_names_are_only_text(show):
    page = show(KINDS["hostile"]())
    assert page.locator("script, img, blink, [onerror]").count() == 0
    assert page.title() == "envlag run: quick"
    assert page.locator("#scenario-1 .samples .label").all_text_contents()[:4] == HOSTILE[:4]


def test_dark_is_for_screens_and_paper_is_unfolded(show):
    page = show(KINDS["quick"]())
    paper = "getComputedStyle(document.body).backgroundColor"
    unfolded = "document.querySelector('#differences details:not([open]) li').checkVisibility()"
    page.emulate_media(color_scheme="dark")
    assert page.evaluate(paper) != "rgb(255, 255, 255)"
    assert not page.evaluate(unfolded)
    page.emulate_media(media="print")
    assert page.evaluate(paper) == "rgb(255, 255, 255)"
    assert page.evaluate(unfolded)


@pytest.mark.parametrize("kind", HUNTS)
def test_a_hunt_never_scrolls_sideways_and_holds_no_markup_from_names(show, kind):
    page = show(HUNTS[kind]())
    assert page.locator("script, img, blink, [onerror]").count() == 0
    page.evaluate("document.querySelectorAll('details').forEach(part => part.open = true)")
    for width in (1200, 660, 340):
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") <= width


def test_the_cause_its_fix_and_its_confirmation_are_on_the_first_screen(show, tmp_path):
    page = show(HUNTS["one-cause"]())
    assert page.inner_text("h1").startswith("cluster is 4.1x slower than laptop")
    for selector, text in (
        ("#causes", "BLAS openblas → netlib. It explains 97%"),
        ("#fix", "libblas=*=*openblas"),
        ("#confirmation", "3.9x"),
    ):
        assert text in page.inner_text(selector)
        assert page.locator(selector).bounding_box()["y"] < 600
    assert page.text_content("#reproduction pre") == (tmp_path / "reproduction.md").read_text(
        encoding="utf-8"
    )


def test_the_flame_graph_is_as_wide_as_the_time_and_red_where_it_grew(show):
    page = show(HUNTS["one-cause"]())
    flame = page.locator(".flame").first
    grew, level = (flame.locator(f"svg svg:has-text('{name}') rect") for name in ("dgemm_ ", "area"))
    assert (grew.get_attribute("class"), level.get_attribute("class")) == ("more-3", "steady")
    assert grew.bounding_box()["width"] / flame.bounding_box()["width"] == pytest.approx(7 / 8, abs=0.01)
    assert "importlib" not in flame.text_content()
    assert page.locator(".flame .less-3").count() == 1
    assert page.locator(".libraries .label").all_text_contents()[:2] == ["libblas", "libopenblas"]


def test_a_side_without_stacks_says_why_and_nothing_is_called_a_change(show):
    page = show(HUNTS["inconclusive"]())
    assert "no stacks for laptop: permission denied" in page.inner_text("#profiles")
    assert page.locator(".flame rect").count() == page.locator(".flame rect.steady").count() > 0


def test_the_path_has_every_launch_and_a_failed_mix_is_no_failure_of_the_run(show):
    run = HUNTS["one-cause"]()
    page = show(run)
    rows = page.locator(".path tbody tr").all_inner_texts()
    assert [int(row.split()[0]) for row in rows] == [trial.number for trial in run.trials]
    assert any("mix 3: all but netlib" in row and "failed" in row for row in rows)
    assert page.locator("#problems").count() == 0
