import csv
import math
import re

import pytest
from markdown_it import MarkdownIt

from envlag.jobs.reports import write
from envlag.model.secrets import Secrets
from envlag.model.trial import Outcome
from envlag.render import html, markdown, svg
from envlag.render.blocks import (
    Chart,
    Command,
    Entry,
    Headline,
    Items,
    Key,
    Log,
    Paragraph,
    Private,
    Row,
    Section,
    Table,
)
from envlag.render.redaction import redacted
from envlag.render.samples import Samples
from tests.render.made_up import HOSTILE, KINDS, PRIVATE, comparison, made_up_run, wide, with_result
from tests.render.shown import drawn

GITHUB = MarkdownIt("commonmark").enable(["table", "strikethrough"])


def rows(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_of_run_gets_its_files_with_nothing_private(kind, tmp_path):
    assert write(KINDS[kind](), tmp_path) == tmp_path / "report.html"
    texts = {path.name: path.read_text(encoding="utf-8") for path in tmp_path.iterdir()}
    assert set(texts) == {"report.html", "report.md", "comparisons.csv", "trials.csv", "junit.xml"}
    assert [name for name, text in texts.items() if re.search(f"{PRIVATE}|/home|\x1b|\x00", text)] == []


def test_a_reason_keeps_what_helps_and_loses_paths_and_passwords():
    reason = (
        "/home/me/env/lib/site-packages/ray/worker.py: /dev/shm is full at 3 ms/step; "
        "file:///home/me/a.whl https://me:secret@example.org/simple/a https://example.org/t/secret/main"
    )
    assert redacted(reason) == (
        "…/ray/worker.py: /dev/shm is full at 3 ms/step; "
        "…/a.whl https://***@example.org/simple/a https://example.org/t/***/main"
    )


def test_two_interpreters_stay_apart_when_their_paths_are_shortened(tmp_path):
    run = made_up_run({"a.py": {"python:/home/me/old/bin/python": 1, "python:/opt/new/bin/python": 2}})
    page = write(run, tmp_path).read_text()
    only = rows(tmp_path / "comparisons.csv")[0]
    assert (only["baseline"], only["candidate"]) == ("python:…/old/bin/python", "python:…/new/bin/python")
    assert page.count('class="round"') == run.result.comparisons[0].verdict.rounds


def test_every_renderer_masks_every_text_of_every_block():
    text = "sesame /home/me/a \x00"
    drawing = svg.strip([svg.element("text", text, tip=text)], 9, text)
    inner = [
        Headline(text, text),
        Paragraph(text, "slower", text, [text]),
        Items([text]),
        Command([text], text),
        Log(text),
        Table([text, text], [[text, Entry(text, "same", text, drawing=drawing)]], title=text),
        Chart("ratios", [Row(text, drawing, text, text, Entry(text))], drawing, [Key(text)], text),
    ]
    # A secret that is also a tone must not break the drawing.
    blocks = [Private(Secrets(("sesame", "slower"))), Section(text, inner)]
    for render in (html.render, markdown.render):
        assert "…/a" in render(blocks) and not re.search("sesame|/home|\x00", render(blocks))
    assert "/home/me/a" in drawn(blocks) and not re.search("sesame|\x00", drawn(blocks))


def test_each_renderer_leaves_out_what_is_not_for_it_and_what_is_empty():
    blocks = [Section(f"for-{place}", [Paragraph("a")], place) for place in ("terminal", "reports", "page")]
    blocks.append(Section("for-nobody", [Items([]), Section("", [Table(["a"], []), None])]))
    seen = [re.findall(r"for-(\w+)", render(blocks)) for render in (drawn, markdown.render, html.render)]
    assert seen == [["terminal"], ["reports"], ["reports", "page"]]


def test_a_command_is_never_wrapped():
    command = "pip install " + "package " * 30
    assert command.strip() in drawn([Section("Hints", [Command([command], "Fix")])], width=40)


def test_a_round_without_the_baseline_has_no_ratio():
    run = made_up_run({"ppo": {"openblas": 1, "netlib": 1.5}}, rounds=3)
    trials = tuple(trial for trial in run.trials if (trial.cell, trial.round) != ("openblas", 2))
    ratios = Samples(run.model_copy(update={"trials": trials})).pairs(run.result.comparisons[0])
    assert [pair.ours.trial.round for pair in ratios] == [1, 3]


def test_the_sheets_hold_every_comparison_and_trial_exactly(tmp_path):
    run = KINDS["quick"]()
    write(run, tmp_path)
    assert [float(row["ratio"]) for row in rows(tmp_path / "comparisons.csv")] == [
        c.verdict.ratio for c in run.result.comparisons + run.result.also_compared
    ]
    assert [float(row["cost"]) for row in rows(tmp_path / "trials.csv")] == [
        t.outcome.cost for t in run.trials
    ]


def test_a_name_is_neither_a_formula_nor_a_new_row(tmp_path):
    write(KINDS["hostile"](), tmp_path)
    assert {row["cell"] for row in rows(tmp_path / "trials.csv")} >= {*HOSTILE[:3], "'=1+1"}


@pytest.mark.parametrize(
    "text",
    [*HOSTILE[:4], "- a", "1. a", "# a", "> a", "_a_ b_c __d__", "~~a~~", "a\\|b", "&lt;", "![a](b)", "---"],
)
def test_markdown_shows_text_as_it_is(text):
    escaped = markdown.escape(text)
    for document in (escaped, f"- {escaped}", f"| {escaped} |\n| --- |"):
        (inline,) = (token for token in GITHUB.parse(document) if token.type == "inline")
        assert [(part.type, part.content) for part in inline.children] == [("text", " ".join(text.split()))]


def test_markdown_keeps_its_shape_around_hostile_names_and_logs(tmp_path):
    def read(kind):
        return GITHUB.render(write(KINDS[kind](), tmp_path).with_suffix(".md").read_text(encoding="utf-8"))

    page = read("hostile")
    assert not re.search("<(script|img|blink|a)[ >]|<strong>d", page)
    # Three scenarios. The baseline has a row too, since it failed.
    assert page.count("<td>") == 3 * len(HOSTILE) * 7
    assert "<strong>Skipped:</strong> mkl" in read("troubled")


@pytest.mark.parametrize("cost", [0.0, -3.0, 1e-15, 1e15, math.inf])
@pytest.mark.parametrize("unit", ["s", "cost", "1/rate"])
def test_odd_numbers_are_still_drawn(cost, unit, tmp_path):
    run = made_up_run({"ppo": {"openblas": 1, "netlib": 2}}, rounds=2, plain=True, unit=unit)
    odd = run.trials[-1].model_copy(update={"outcome": Outcome(ending="done", cost=cost, unit=unit)})
    run = run.model_copy(update={"trials": (*run.trials[:-1], odd)})
    run = with_result(run, comparisons=(comparison("inconclusive", 1e12, (0.0, math.inf)),))
    assert not re.search(r'="[^"]*\b(nan|inf)\b', write(run, tmp_path).read_text(encoding="utf-8"))


def test_work_grows_in_proportion_to_the_cells(tmp_path, monkeypatch):
    reads, value = [], Outcome.value
    monkeypatch.setattr(Outcome, "value", lambda self, metric: reads.append(metric) or value(self, metric))

    def effort(cells):
        run = wide(cells)
        reads.clear()
        return write(run, tmp_path).stat().st_size, len(reads)

    assert all(large < 4.4 * small for small, large in zip(effort(8), effort(32), strict=True))
