from typing import get_args
from xml.etree import ElementTree

import pytest

from envlag.jobs.nightly import view
from envlag.jobs.nightly.view import junit_of as junit
from envlag.jobs.reports import write
from envlag.model.night import Status
from envlag.render.blocks import Private
from envlag.render.redaction import redacted
from envlag.store.night_folders import NightFolder
from tests.jobs.nightly.made_up_nights import SCIPY, hostile, night
from tests.render.made_up import KINDS
from tests.render.made_up_why import HUNTS


def parsed(text):
    (suite,) = ElementTree.fromstring(text.encode())
    counts = {"tests": "testcase", "failures": "*/failure", "errors": "*/error", "skipped": "*/skipped"}
    assert {key: int(suite.get(key)) for key in counts} == {
        k: len(suite.findall(p)) for k, p in counts.items()
    }
    return suite


def of_run(run, folder):
    return parsed(write(run, folder).with_name("junit.xml").read_text(encoding="utf-8"))


def test_only_a_confirmed_slowdown_fails_and_only_a_broken_cell_is_an_error():
    endings = {status: parsed(junit(night(0, status=status)))[0][0].tag for status in get_args(Status)}
    assert {status: tag for status, tag in endings.items() if tag != "system-out"} == {
        "regression": "failure",
        "known": "failure",
        "broken": "error",
        "skipped": "skipped",
        "inconclusive": "skipped",
    }


def test_a_failure_names_the_cause_and_the_fix():
    (case,) = parsed(junit(night(0, ratio=5, causes=(SCIPY,), fix=("pip install scipy==1.14.1",))))
    assert (case.get("classname"), case.get("name")) == ("mkl", "train")
    assert "5.0x" in case[0].get("message") and "scipy 1.14.1 -> 1.15.0" in case[0].get("message")
    assert "pip install scipy==1.14.1" in case[0].text


def test_an_interrupted_night_is_not_green():
    assert parsed(junit(night(0, complete=False))).get("errors") == "1"


def test_any_text_stays_text():
    for each in hostile():
        (case,) = parsed(junit(each))
        assert case.get("classname") == case.get("name") == redacted(each.cells[0].cell)
        assert len(case) == 1 and not len(case[0])


@pytest.mark.parametrize("kind", KINDS)
def test_a_run_fails_once_for_each_slower_verdict(kind, tmp_path):
    run = KINDS[kind]()
    suite, result = of_run(run, tmp_path), run.result
    assert len(suite)
    assert int(suite.get("failures")) == sum(c.verdict.word == "slower" for c in result.comparisons)
    assert int(suite.get("errors")) == len(result.failed) + (not result.complete)


def test_a_hunts_failure_is_its_cause(tmp_path):
    assert of_run(HUNTS["one-cause"](), tmp_path).find("*/failure").get("message").startswith("The cause is")


@pytest.mark.parametrize(("word", "tag"), [("inconclusive", "skipped"), ("same", "system-out")])
def test_a_slowdown_passes_only_once_its_repeat_refutes_it(word, tag):
    verdict = night(0, ratio=1.05).cells[0].scenarios[0].verdict.model_copy(update={"word": word})
    doubted = night(0, status="not_repeated", verdict=verdict)
    assert parsed(junit(doubted))[0][0].tag == tag
    assert bool(doubted.having("inconclusive")) == (word == "inconclusive")


def test_a_nights_files_hold_no_channels_token_and_no_colour_codes(tmp_path):
    reason = "\x1b[31mNo answer\x1b[0m from https://example.org/t/tk-hunter2/private"
    view.write(night(0, status="broken", reason=reason), NightFolder(tmp_path), Private())
    for name in ("junit.xml", "summary.md", "report.html"):
        text = (tmp_path / name).read_text(encoding="utf-8")
        assert "No answer from" in text and "hunter2" not in text
