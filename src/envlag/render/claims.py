"""A thread's claims as rows of text, for the terminal, the HTML and the Markdown alike."""

from dataclasses import dataclass

from envlag.model import metrics
from envlag.model.run import Run
from envlag.model.thread import Experiment, Inference, Judgement, Role
from envlag.render.sentences import count, format_cost, format_interval, format_number, format_ratio

TITLES: dict[Role, str] = {"claim": "Claims", "control": "Controls", "remedy": "Remedy"}
UNEXPLAINED = "These results bear out none of the thread's explanations."
KEY = (
    "Each range was stated before the run. A status needs the whole 98% interval on one side of it."
    " `mechanism_shown` means that the scenario builds the effect in, so its size is not the poster's."
)


@dataclass(frozen=True)
class Row:
    id: str
    says: str
    reported: str
    tested: str
    expected: str
    measured: str
    status: str
    reason: str


def tables(run: Run) -> dict[str, list[Row]]:
    """Title -> rows, without the empty ones."""
    found = {
        title: [row(judgement) for judgement in run.result.claims if judgement.claim.role == role]
        for role, title in TITLES.items()
    }
    return {title: rows for title, rows in found.items() if rows}


def explanation(run: Run) -> list[str]:
    if not (run.plan.thread and run.plan.thread.explanation):
        return []
    return [_with_grounds(inference) for inference in run.result.supported] or [UNEXPLAINED]


def notes(run: Run) -> list[str]:
    claims: dict[str, list[str]] = {}
    for judgement in run.result.claims:
        for note in judgement.notes:
            claims.setdefault(note, []).append(judgement.claim.id)
    return [f"{', '.join(ids)}: {note}" for note, ids in claims.items()]


def row(judgement: Judgement) -> Row:
    claim, experiment = judgement.claim, judgement.claim.experiment
    return Row(
        id=claim.id,
        says=claim.says,
        reported=claim.reported or "",
        tested=_tested(experiment) if experiment else "",
        expected=_expected(experiment) if experiment else "",
        measured=_measured(judgement),
        status=judgement.status,
        reason=judgement.reason,
    )


def _with_grounds(inference: Inference) -> str:
    return f"{inference.says} [{', '.join((*inference.holding, *inference.refuted))}]"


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


def _measured(judgement: Judgement) -> str:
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
