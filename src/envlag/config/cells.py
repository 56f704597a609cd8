"""A matrix's axes, exclude, include and baseline -> its cells."""

import itertools
import math
from collections import Counter, defaultdict
from dataclasses import dataclass

from envlag.config.axes import Choice, dotted, read_axes, read_choice, short_key
from envlag.config.environments import environment_name, environment_settings
from envlag.config.nodes import Node, listed, shown, suggest
from envlag.config.settings import Setting, build_environment
from envlag.model.frozen import digest
from envlag.model.matrix import Cell

MAX_CELLS = 1000
MAX_EXPANDED_BYTES = 50_000_000


@dataclass(frozen=True)
class _Draft:
    choices: tuple[Choice, ...]
    included: Node | None = None
    name: Node | None = None


class _Index:
    """Finds cells by their values without walking all of them for each rule."""

    def __init__(self, drafts: list[_Draft]) -> None:
        self.cells: dict[str, dict[str, set[int]]] = defaultdict(lambda: defaultdict(set))
        for number, draft in enumerate(drafts):
            for choice in draft.choices:
                self.cells[choice.key][choice.text].add(number)

    def matching(self, rule: Node, label: str) -> set[int]:
        entries = dotted(rule.mapping(label, "{blas: mkl}"))
        if not entries:
            raise rule.error(f"{label} is empty, so it matches every cell", "Name an axis and its value.")
        return set.intersection(*(self._having(key, node, label) for key, node in entries.items()))

    def _having(self, key: str, node: Node, label: str) -> set[int]:
        if key not in self.cells:
            raise node.key_error(
                f"{label} names `{key}`, which is not an axis", suggest(key, self.cells, "axes")
            )
        values = self.cells[key]
        text = read_choice(key, node).text
        if text not in values:
            raise node.error(
                f"{label} matches no cell: axis `{key}` has no value {shown(text)}",
                suggest(text, values, "values"),
            )
        return values[text]


def read_cells(given: dict[str, Node]) -> tuple[Cell, ...]:
    """`given` holds the matrix's keys that have a value. The baseline comes first."""
    axes = read_axes(given["axes"]) if "axes" in given else {}
    includes = given["include"].filled() if "include" in given else []
    count = math.prod(map(len, axes.values()))
    if count + len(includes) > MAX_CELLS:
        total = f"{count + len(includes):,}" if count < 10**12 else "over a trillion"
        raise given["axes" if count > MAX_CELLS else "include"].key_error(
            f"the matrix has {total} cells, and the limit is {MAX_CELLS:,}, counted before `exclude`",
            "Use fewer values, split the matrix, or list the cells that matter under `include`.",
        )
    shared = environment_settings(given["environment"]) if "environment" in given else []
    choices = [_read_axis(key, values) for key, values in axes.items()]
    drafts = [_Draft(combination) for combination in itertools.product(*choices)]
    if "exclude" in given:
        drafts = _exclude(drafts, given["exclude"])
    drafts += map(_read_include, includes)
    names = _names(
        drafts, {key for key, values in axes.items() if len(values) == 1}, given.get("environment")
    )
    cells = []
    for name, draft in zip(names, drafts, strict=True):
        cells.append(cell := _cell(name, draft, shared))
        # Every cell holds a copy of what they share, so a small file can stand for gigabytes.
        if (size := len(cell.model_dump_json())) * len(drafts) > MAX_EXPANDED_BYTES:
            raise next(given[key] for key in ("environment", "axes", "include") if key in given).key_error(
                f"cell {shown(name)} takes {size:,} bytes, and {len(drafts):,} such cells"
                f" pass the limit of {MAX_EXPANDED_BYTES // 10**6} MB",
                "Split the matrix, or hand large data to the scenario through `mounts`.",
            )
    if includes:
        _refuse_repeats(cells, drafts)
    if "baseline" in given:
        cells.insert(0, cells.pop(_baseline(given["baseline"], drafts, names)))
    return tuple(cells)


def _read_axis(key: str, values: tuple[Node, ...]) -> list[Choice]:
    choices: dict[str, Choice] = {}
    for node in values:
        choice = read_choice(key, node)
        if choices.setdefault(choice.text, choice) is not choice:
            raise node.error(
                f"axis `{key}` has the value {shown(choice.text)} twice, which makes identical cells",
                "Remove one of them.",
            )
    return list(choices.values())


def _exclude(drafts: list[_Draft], rules: Node) -> list[_Draft]:
    index = _Index(drafts)
    excluded: set[int] = set()
    for rule in rules.filled():
        excluded |= index.matching(rule, "`exclude`")
        if len(excluded) == len(drafts):
            raise rule.error("`exclude` removes every cell", "Remove this rule, or add a key to narrow it.")
    return [draft for number, draft in enumerate(drafts) if number not in excluded]


def _read_include(node: Node) -> _Draft:
    entries = dict(node.mapping("an item of `include`", "- {blas: mkl, name: intel}"))
    name = entries.pop("name", None)
    choices = tuple(read_choice(key, value) for key, value in dotted(entries).items())
    return _Draft(choices, node, name if name and not name.is_null else None)


def _cell(name: str, draft: _Draft, shared: list[Setting]) -> Cell:
    # A whole environment goes underneath, so that the other axes vary it.
    ordered = sorted(draft.choices, key=lambda choice: choice.key != "environment")
    return Cell(
        name=name,
        environment=build_environment(itertools.chain(shared, *(choice.settings for choice in ordered))),
        axes={choice.key: choice.text for choice in draft.choices},
    )


def _names(drafts: list[_Draft], constant: set[str], environment: Node | None) -> list[str]:
    plain = environment_name(environment.value) if environment and isinstance(environment.value, str) else ""
    short_keys = Counter(map(short_key, {choice.key for draft in drafts for choice in draft.choices}))

    def label(choice: Choice) -> str:
        group, dot, member = choice.key.partition(".")
        return f"{group}.{choice.label}" if dot and short_keys[member] > 1 else choice.label

    def describe(draft: _Draft) -> str:
        telling = [choice for choice in draft.choices if draft.included or choice.key not in constant]
        return ",".join(map(label, telling or draft.choices)) or plain or "default"

    described = [draft.name.text("`name`") if draft.name else describe(draft) for draft in drafts]
    uses = Counter(described)
    for name, draft in reversed(list(zip(described, drafts, strict=True))):
        if draft.name and uses[name] > 1:
            raise draft.name.error(f"two cells are named {shown(name)}", "Give this one another name.")
    # Different values can share a label: a/env.yaml and b/env.yaml, or two that were shortened.
    numbers: Counter[str] = Counter()
    names = []
    for name in described:
        unique = name
        while uses[name] > 1 and unique in uses:
            numbers[name] += 1
            unique = f"{name}-{numbers[name]}"
        names.append(unique)
    return names


def _refuse_repeats(cells: list[Cell], drafts: list[_Draft]) -> None:
    seen: dict[str, str] = {}
    for cell, draft in zip(cells, drafts, strict=True):
        content = digest(cell.environment.model_dump(mode="json"))
        if content in seen and draft.included and not draft.name:
            raise draft.included.error(
                f"this item of `include` is identical to cell {shown(seen[content])}",
                "Remove it, or give it a `name` to measure the same environment twice.",
            )
        seen.setdefault(content, cell.name)


def _baseline(node: Node, drafts: list[_Draft], names: list[str]) -> int:
    if not isinstance(node.value, dict):
        text = node.text("`baseline`")
        found = [number for number, name in enumerate(names) if name == text]
        found = found or [number for number, name in enumerate(names) if name.lower() == text.lower()]
        if len(found) != 1:
            raise node.error(f"`baseline` names no cell: {shown(text)}", suggest(text, names, "cells"))
        return found[0]
    found = sorted(_Index(drafts).matching(node, "`baseline`"))
    # An included cell that only adds keys must not make the plain one impossible to pick.
    exact = [number for number in found if len(drafts[number].choices) == len(dotted(node.value))]
    if len(found) == 1 or len(exact) == 1:
        return (exact or found)[0]
    cells = listed((names[number] for number in found or range(len(names))), between="; ")
    raise node.error(
        f"`baseline` matches {len(found) or 'no'} cells, and must match exactly one",
        f"Give a value for each axis, or one of these names: {cells}.",
    )
