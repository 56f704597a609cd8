"""The answer of `repro`: a thread's claims, one by one."""

from pathlib import Path
from typing import get_args

from envlag.jobs import details, view
from envlag.model import metrics
from envlag.model.run import Run
from envlag.model.thread import Experiment, Judgement, Role, Status
from envlag.render.blocks import Block, Entry, Headline, Items, Paragraph, Section, Table, Tone
from envlag.render.sentences import count, format_cost, format_interval, format_number, format_ratio

_TONES: dict[Status, Tone] = {
    "reproduced": "same",
    "mechanism_shown": "faster",
    "not_reproduced": "slower",
    "inconclusive": "inconclusive",
    "skipped": "quiet",
}
_KEY = (
    "Each range was stated before the run. A status needs the whole 98% interval on one side of it."
    " `mechanism_shown` means that the scenario builds the effect in, so its size is not the poster's."
)


def headline(run: Run) -> Headline:
    statuses = [judgement.status for judgement in run.result.claims if judgement.claim.role == "claim"]
    parts = (f"{statuses.count(s)} {s.replace('_', ' ')}" for s in get_args(Status) if s in statuses)
    tally = f"{run.plan.matrix.name} has {count(len(statuses), 'claim')}: {', '.join(parts)}."
    return Headline(tally, view.caveats(run.result))


def answer(run: Run, folder: Path) -> list[Block]:
    result, thread = run.result, run.plan.thread
    assert thread
    explanation = [f"{each.says} [{', '.join((*each.holding, *each.refuted))}]" for each in result.supported]
    if thread.explanation and not explanation:
        explanation = ["These results bear out none of the thread's explanations."]
    noted: dict[str, list[str]] = {}
    for judgement in result.claims:
        for note in judgement.notes:
            noted.setdefault(note, []).append(judgement.claim.id)
    return [
        headline(run),
        _claims(run, "claim", "Claims"),
        _claims(run, "control", "Controls"),
        Section("Explanation", [Paragraph(sentence) for sentence in explanation], id="explanation"),
        _claims(run, "remedy", "Remedy"),
        view.problems(result),
        Items([*(f"{', '.join(ids)}: {note}" for note, ids in noted.items()), *result.notices]),
        Section("", [Paragraph(f"From: {thread.source}", "quiet"), Paragraph(_KEY, "quiet")], "reports"),
        view.hints(run),
    ]


def detail(run: Run) -> list[Block]:
    return details.of(run)


def _claims(run: Run, role: Role, title: str) -> Section:
    def row(judgement: Judgement) -> list[str | Entry]:
        claim, experiment, status = judgement.claim, judgement.claim.experiment, judgement.status
        is_plain = status in ("reproduced", "not_reproduced")
        return [
            Entry(f"{claim.id}: {claim.says}", detail=_tested(experiment) if experiment else ""),
            claim.reported or "",
            Entry(measured(judgement), detail=f"holds if: {_expected(experiment)}" if experiment else ""),
            Entry(status, _TONES[status], "" if is_plain else judgement.reason),
        ]

    rows = [row(judgement) for judgement in run.result.claims if judgement.claim.role == role]
    table = Table(["statement", "reported", "measured", "status"], rows, prose=True, kind="claims")
    return Section(title, [table], id=title.lower())


def _tested(experiment: Experiment) -> str:
    figure, against = experiment.figure, experiment.against
    word = "over" if experiment.expected.is_range else "against"
    if not against:
        what = f"{figure.metric} in {figure.cell}"
    elif against.cell == figure.cell:
        what = f"{figure.metric} {word} {against.metric} in {figure.cell}"
    else:
        other = against.cell if against.metric == figure.metric else f"{against.metric} in {against.cell}"
        what = f"{figure.metric} in {figure.cell} {word} {other}"
    return f"{experiment.scenario}: {what}"


def _expected(experiment: Experiment) -> str:
    expected = experiment.expected
    if expected.differs is not None:
        return "they differ" if expected.differs else "they are equal"
    if not expected.is_range:
        return expected.equals or f"not {expected.not_equals}"

    def spelled(end: float) -> str:
        if experiment.against:
            return f"{end:g}x"
        if (unit := metrics.fixed_unit(experiment.figure.metric)) == "bytes":
            return format_cost(end, "bytes")
        return f"{end * 100:g}%" if unit == "share" else f"{end:g}"

    ends = [spelled(end) for end in (expected.at_least, expected.at_most) if end is not None]
    prefix = "at most " if expected.at_least is None else "at least " if expected.at_most is None else ""
    return prefix + " to ".join(ends)


def measured(judgement: Judgement) -> str:
    value, interval, unit = judgement.value, judgement.interval, judgement.unit
    if value is None:
        return " against ".join(judgement.texts)
    if unit == "x":
        figure, span = format_ratio(value), format_interval(interval)
    else:
        figure = _quantity(value, unit)
        span = " to ".join(_quantity(end, unit) for end in interval) if interval else format_interval(None)
    return f"{figure} ({span}), {count(judgement.rounds, 'round')}"


def _quantity(value: float, unit: str) -> str:
    if unit == "share":
        return f"{min(max(value, 0), 1):.1%}"
    # The range is of the cost, so a rate is not turned back into what the script printed.
    return format_cost(max(value, 0), unit) if unit not in ("", "1/rate", "cost") else format_number(value)
