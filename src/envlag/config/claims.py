"""One item of a thread's `claims`, `controls` or `remedies` -> a claim."""

import math
from collections.abc import Collection

from envlag.config.nodes import Node, check_key, shown, suggest
from envlag.config.values import read_boolean, read_size
from envlag.model import metrics
from envlag.model.matrix import Matrix
from envlag.model.thread import Claim, Expectation, Experiment, Figure, Role

_RANGE, _WORDS = ("at_least", "at_most"), ("equals", "not_equals", "differs")
_EXPERIMENT = ("scenario", "cell", "metric", "against", "against_metric", *_RANGE, *_WORDS, "built_in")
_KEYS = ("id", "says", "reported", "skip", *_EXPERIMENT)


def given_keys(node: Node, known: Collection[str], owner: str, example: str) -> dict[str, Node]:
    entries = node.mapping(owner, example)
    for key, value in entries.items():
        check_key(key, value, known, owner)
    return {key: value for key, value in entries.items() if value.items()}


def sentence(node: Node, given: dict[str, Node], key: str, meaning: str) -> str:
    """The text of a key that must be there, on one line."""
    if key not in given:
        raise node.error(f"`{key}` is missing", f"Add `{key}:` with {meaning}.")
    return " ".join(given[key].text(f"`{key}`").split())


def known_name(node: Node, label: str, known: Collection[str], plural: str) -> str:
    if (name := node.text(label)) not in known:
        raise node.error(f"{label} names {shown(name)}, which is unknown", suggest(name, known, plural))
    return name


def read_claim(node: Node, role: Role, matrix: Matrix) -> Claim:
    given = given_keys(node, _KEYS, f"a {role}", "id: 1")
    words = {key: sentence(node, given, key, "") for key in ("reported", "built_in", "skip") if key in given}
    if "skip" in given and (clash := next((key for key in _EXPERIMENT if key in given), None)):
        raise given[clash].key_error(f"`{clash}` cannot go with `skip`", "Keep one of them.")
    return Claim(
        id=sentence(node, given, "id", "a short name, such as its number in the thread"),
        role=role,
        says=sentence(node, given, "says", "what is claimed, in a sentence"),
        reported=words.get("reported"),
        built_in=words.get("built_in", ""),
        skip=words.get("skip", ""),
        experiment=None if "skip" in given else _experiment(node, given, matrix),
    )


def _experiment(node: Node, given: dict[str, Node], matrix: Matrix) -> Experiment:
    cells, scenarios = [cell.name for cell in matrix.cells], [each.name for each in matrix.scenarios]
    for key in ("scenario", "cell"):
        sentence(node, given, key, f"the {key} that tests it, or `skip:` with the reason why none can")
    figure = Figure(
        cell=known_name(given["cell"], "`cell`", cells, "matrix's cells"),
        metric=_metric(given["metric"]) if "metric" in given else "time",
    )
    against = None
    if other := given.get("against") or given.get("against_metric"):
        against = Figure(
            cell=known_name(given.get("against", given["cell"]), "`against`", cells, "matrix's cells"),
            metric=_metric(given["against_metric"]) if "against_metric" in given else figure.metric,
        )
        if against == figure:
            raise other.error("this holds a figure against itself", "Name another cell or another metric.")
    return Experiment(
        scenario=known_name(given["scenario"], "`scenario`", scenarios, "matrix's scenarios"),
        figure=figure,
        against=against,
        expected=_expectation(node, given, figure, against),
    )


def _metric(node: Node) -> str:
    text = node.text("a metric")
    kind, _, name = text.partition(":")
    if text not in metrics.PLAIN and not (kind in metrics.NAMED and name):
        known = [*metrics.PLAIN, *(f"{each}:NAME" for each in metrics.NAMED)]
        raise node.error(f"{shown(text)} is not a metric", suggest(text, known, "metrics"))
    return text


def _expectation(node: Node, given: dict[str, Node], figure: Figure, against: Figure | None) -> Expectation:
    ends, words = ([key for key in keys if key in given] for keys in (_RANGE, _WORDS))
    read = [each.metric for each in (figure, against) if each]
    if bool(ends) + len(words) != 1:
        raise node.error(
            "this must say beforehand, in one way, what counts as reproduced",
            "Give `at_least`, `at_most` or both, or for text one of `equals`, `not_equals` and `differs`.",
        )
    if ends:
        if "blas" in read:
            raise given[ends[0]].key_error("`blas` is not a number", "Use `equals` or `not_equals`.")
        is_size = figure.metric in ("memory", "gpu-memory") and not against
        low, high = (_end(given[key], f"`{key}`", is_size) if key in given else None for key in _RANGE)
        if low is not None and high is not None and low > high:
            raise given["at_most"].error("`at_most` is below `at_least`", "Swap them.")
        return Expectation(at_least=low, at_most=high)
    key, value = words[0], given[words[0]]
    if not all(map(metrics.may_be_text, read)):
        raise value.key_error(f"`{key}` is for text: `blas` or `fact:NAME`", "Use `at_least` or `at_most`.")
    if (key == "differs") != bool(against):
        raise value.key_error("for text, `against` and `differs` go together", "Give both or neither.")
    if key == "differs":
        return Expectation(differs=read_boolean(value, "`differs`"))
    text = value.text(f"`{key}`")
    return Expectation(equals=text) if key == "equals" else Expectation(not_equals=text)


def _end(node: Node, label: str, is_size: bool) -> float:
    if is_size:
        return read_size(node, label)
    text = node.text(label)
    try:
        number = float(text.rstrip("x%")) / (100 if text.endswith("%") else 1)
    except ValueError:
        number = math.nan
    if not math.isfinite(number):
        raise node.error(f"{label} is {shown(text)}, not a number", "Write it like 2, 1.5x or 40%.")
    return number
