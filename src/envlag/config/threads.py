"""NAME or FOLDER -> a thread, and the part of its matrix that its claims use."""

import os
from collections.abc import Sequence
from pathlib import Path

from envlag.config import thread_inputs, values
from envlag.config.environments import EnvironmentReader
from envlag.config.files import ClaimEntry, InferenceKeys, ThreadFile, read_file
from envlag.config.keys import known_name, read_value, unknown_key
from envlag.config.matrices import load_matrix
from envlag.config.scenarios import override
from envlag.model import metrics
from envlag.model.errors import BadInput
from envlag.model.matrix import Matrix
from envlag.model.scenario import Scenario
from envlag.model.thread import Claim, Expectation, Experiment, Figure, Inference, Role, Thread
from envlag.store import bundled
from envlag.text.nodes import argument, shown, suggest

_RANGE, _WORDS = ("at_least", "at_most"), ("equals", "not_equals", "differs")


def load_thread(
    text: str, *, full: bool = False, inputs: Sequence[str] = (), trust_paste: bool = False
) -> tuple[Thread, Matrix]:
    """`inputs` are as typed: NAME=PATH."""
    folder = _folder(text)
    file = read_file(ThreadFile, argument(str(folder / "thread.yaml")))
    if not os.path.lexists(folder / "matrix.yaml"):
        raise BadInput(f"{folder} has no matrix.yaml", "Add one, with the cells and scenarios of the claims.")
    matrix = load_matrix(str(folder / "matrix.yaml"), EnvironmentReader(trust_paste))
    claims = _claims(file, matrix, full)
    declared = [thread_inputs.declared(name, keys, matrix) for name, keys in file.inputs.items()]
    thread = Thread(
        name=folder.name,
        source=file.source,
        full=full,
        start_together=file.start_together,
        claims=tuple(claims.values()),
        explanation=tuple(_inference(keys, claims) for keys in file.explanation),
        inputs=thread_inputs.supplied(declared, inputs),
    )
    enlarged = _at_full_size(file, matrix)  # read either way, so that a mistake shows early
    sized = matrix.but(scenarios=enlarged) if full else matrix
    return thread, thread_inputs.handed_over(thread.inputs, _used(thread, sized))


def _used(thread: Thread, matrix: Matrix) -> Matrix:
    """Only the pairs of a scenario and a cell that a claim names, and whose inputs are there."""
    pairs: dict[str, tuple[str, ...]] = {}
    for experiment in thread.experiments:
        if not thread.unmet(name := experiment.scenario):
            pairs[name] = tuple(dict.fromkeys((*pairs.get(name, ()), *experiment.cells)))
    if not pairs:
        raise BadInput(
            f"No claim of {thread.name} can be measured without an input.",
            thread.unmet(thread.experiments[0].scenario),
        )
    return matrix.but(
        name=thread.name,
        cells=tuple(cell for cell in matrix.cells if any(cell.name in each for each in pairs.values())),
        scenarios=tuple(scenario for scenario in matrix.scenarios if scenario.name in pairs),
        pairs=pairs,
    )


def _folder(text: str) -> Path:
    names = bundled.thread_names()
    if text in names:
        return bundled.THREADS / text
    path = argument(text).path(text)
    folder = path.parent if path.name == "thread.yaml" else path
    if text and os.path.lexists(folder / "thread.yaml"):
        return folder
    raise BadInput(
        f"there is no thread {shown(text)}: it is not bundled, and {folder} holds no thread.yaml"
        if text
        else "no thread was given",
        f"Pass `--thread` with a bundled name or a folder. {suggest(text, names, 'bundled threads')}",
    )


def _claims(file: ThreadFile, matrix: Matrix, full: bool) -> dict[str, Claim]:
    claims: dict[str, Claim] = {}
    roles: dict[Role, Sequence[ClaimEntry]] = {
        "claim": file.claims,
        "control": file.controls,
        "remedy": file.remedies,
    }
    for role, listed in roles.items():
        for keys in listed:
            if keys.id in claims:
                raise keys.at().error(f"the id {shown(keys.id)} is given twice", "Give this one another.")
            words = {key: keys.given[key] for key in keys.given.keys() & Claim.model_fields.keys()}
            claims[keys.id] = Claim(role=role, experiment=_experiment(keys, matrix), **words)
            if keys.needs_full and not full:
                claims[keys.id] = claims[keys.id].but(experiment=None, skip="Only `--full` measures it.")
    if not any(claim.role == "claim" and claim.experiment for claim in claims.values()):
        raise file.at("claims").key_error(
            "the thread has no claim that can be measured",
            "List one under `claims`. `envlag repro --new NAME` makes an example.",
        )
    return claims


def _experiment(keys: ClaimEntry, matrix: Matrix) -> Experiment | None:
    if keys.skip:
        if clash := next((key for key in keys.given if key not in ("id", "says", "reported", "skip")), None):
            raise keys.at(clash).key_error(f"`{clash}` cannot go with `skip`", "Keep one of them.")
        return None
    for key in ("scenario", "cell"):
        if key not in keys.given:
            fix = f"Add `{key}:` with the {key} that tests it, or `skip:` with the reason why none can."
            raise keys.at().error(f"`{key}` is missing", fix)
    cells, scenarios = [cell.name for cell in matrix.cells], [each.name for each in matrix.scenarios]
    figure = Figure(cell=known_name(keys.at("cell"), cells, "matrix's cells"), metric=keys.metric)
    against = None
    if keys.against or keys.against_metric:
        cell = known_name(keys.at("against"), cells, "matrix's cells") if keys.against else figure.cell
        against = Figure(cell=cell, metric=keys.against_metric or figure.metric)
        if against == figure:
            raise keys.at("against" if keys.against else "against_metric").error(
                "this holds a figure against itself", "Name another cell or another metric."
            )
    return Experiment(
        scenario=known_name(keys.at("scenario"), scenarios, "matrix's scenarios"),
        figure=figure,
        against=against,
        expected=_expectation(keys, figure, against),
    )


def _expectation(keys: ClaimEntry, figure: Figure, against: Figure | None) -> Expectation:
    ends, words = ([key for key in group if key in keys.given] for group in (_RANGE, _WORDS))
    read = [each.metric for each in (figure, against) if each]
    if bool(ends) + len(words) != 1:
        raise keys.at().error(
            "this must say beforehand, in one way, what counts as reproduced",
            "Give `at_least`, `at_most` or both, or for text one of `equals`, `not_equals` and `differs`.",
        )
    if ends:
        if "blas" in read:
            raise keys.at(ends[0]).key_error("`blas` is not a number", "Use `equals` or `not_equals`.")
        parse = values.size if figure.metric in ("memory", "gpu-memory") and not against else values.number
        low, high = (read_value(parse, keys.at(key)) if key in ends else None for key in _RANGE)
        if low is not None and high is not None and low > high:
            raise keys.at("at_most").error("`at_most` is below `at_least`", "Swap them.")
        return Expectation(at_least=low, at_most=high)
    (key,) = words
    if not all(map(metrics.may_be_text, read)):
        raise keys.at(key).key_error(
            f"`{key}` is for text: `blas` or `fact:NAME`", "Use `at_least` or `at_most`."
        )
    if (key == "differs") != bool(against):
        raise keys.at(key).key_error("for text, `against` and `differs` go together", "Give both or neither.")
    return Expectation(equals=keys.equals, not_equals=keys.not_equals, differs=keys.differs)


def _inference(keys: InferenceKeys, claims: dict[str, Claim]) -> Inference:
    holding, refuted = (
        tuple(known_name(item, claims, "ids") for item in ids) for ids in (keys.holding, keys.refuted)
    )
    if not holding and not refuted:
        raise keys.at().error("this sentence rests on no result", "List ids under `holding` or `refuted`.")
    return Inference(says=keys.says, holding=holding, refuted=refuted)


def _at_full_size(file: ThreadFile, matrix: Matrix) -> tuple[Scenario, ...]:
    scenarios = {scenario.name: scenario for scenario in matrix.scenarios}
    for name, keys in file.full.items():
        if name not in scenarios:
            raise unknown_key(name, keys.at(), scenarios, "`full`, whose keys are the matrix's scenarios")
        scenarios[name] = override(scenarios[name], keys)
    return tuple(scenarios.values())
