"""A matrix's axes, exclude, include and baseline -> its cells, and their names."""

import itertools
import json
import math
import os
from collections import Counter, defaultdict
from dataclasses import dataclass, replace
from pathlib import Path

from envlag.config.environments import EnvironmentReader, environment_name
from envlag.config.files import GROUPS, MatrixFile
from envlag.config.locations import names_existing
from envlag.config.settings import PACKAGES, KeySetting, dotted
from envlag.model.frozen import digest
from envlag.model.logins import mask_logins
from envlag.model.matrix import Cell
from envlag.model.quantities import exact_size
from envlag.model.secrets import mask_shapes, masked, masked_param
from envlag.text.nodes import YamlNode, listed, shown, suggest

UNSET = "unset"
_LONGEST_LABEL = 48
MAX_CELLS = 1000
MAX_EXPANDED_BYTES = 50_000_000


@dataclass(frozen=True)
class Choice:
    key: str
    text: str
    """The same for every spelling of the value, so values are compared by it."""
    label: str
    """Its part of a cell's name."""
    settings: tuple[KeySetting, ...]


def _read_axes(node: YamlNode) -> dict[str, tuple[YamlNode, ...]]:
    """Axis key -> its values, still unread, so that their number can be checked first."""
    axes: dict[str, tuple[YamlNode, ...]] = {}
    for key, values in dotted(node.mapping("axes: {blas: [openblas, mkl]}"), are_axes=True).items():
        if not values.items():
            raise values.key_error(f"axis `{key}` has no values", "List its values, or remove it.")
        if isinstance(values.value, str) and values.plain and ", " in values.value:
            raise values.error(
                f"axis `{key}` is the single value {shown(values.value)}",
                "Put brackets around several values, or quotes around one.",
            )
        axes[key] = values.items()
    return axes


def read_choice(key: str, node: YamlNode, reader: EnvironmentReader) -> Choice:
    settings = reader.read(node)[0] if key == "environment" else reader.keys(node.holding({key: node}))
    if node.is_null and "." in key:
        settings = [replace(setting, unset=True) for setting in settings]
    if key == "environment" and isinstance(node.value, str) and not node.is_null:
        text = _text(settings[0]) if names_existing(node.value) else _relative(node)
        label = environment_name(node.value, node.folder)
    elif key in (*GROUPS, "environment"):
        ordered = sorted(settings, key=lambda setting: setting.key)
        text = " ".join(f"{each.key.removeprefix(f'{key}.')}={_text(each)}" for each in ordered) or UNSET
        label = "+".join(map(_label, settings)) or f"{key}={UNSET}"
    else:
        text, label = _text(settings[0]), _label(settings[0])
    label = "".join(label.split())
    if len(label) > _LONGEST_LABEL:
        label = f"{label[: _LONGEST_LABEL - 18]}..{label[-16:]}"
    return Choice(key, mask_logins(text), label, tuple(settings))


def short_key(key: str) -> str:
    return key.partition(".")[2] or key


def _relative(node: YamlNode) -> str:
    return os.path.relpath(node.path(node.text()), node.folder)


def _text(setting: KeySetting) -> str:
    key, value = setting.key, setting.value
    if setting.unset or value == ():
        return UNSET
    if key in PACKAGES:
        return " ".join(sorted(wanted.canonical for wanted in value))
    if key in ("limits.memory", "limits.shm"):
        return exact_size(value)
    if key == "mounts":
        return " ".join(f"{host}:{target}" for host, target in sorted(value.items())) or UNSET
    if isinstance(value, tuple):
        return " ".join(value)
    if isinstance(value, float):
        return repr(value).removesuffix(".0")
    if value is None or isinstance(value, bool | list | dict) or value in ("", UNSET):
        return json.dumps(value, sort_keys=True, separators=(",", ":"), ensure_ascii=False)
    return str(value)


def _label(setting: KeySetting) -> str:
    key, text = setting.key, _text(setting)
    if text != UNSET:
        if key == "blas":
            return text
        if key == "existing":
            return environment_name(text)
        if key in PACKAGES:
            return "+".join(Path(mask_shapes(wanted.canonical)).name for wanted in setting.value)
        if key == "mounts":
            text = "+".join(Path(host).name for host in setting.value)
        elif key.startswith("params."):
            text = _text(replace(setting, value=masked_param(short_key(key), setting.value)))
        else:
            text = masked(short_key(key), text)
    return f"{short_key(key)}={text}"


@dataclass(frozen=True)
class _Draft:
    choices: tuple[Choice, ...]
    included: YamlNode | None = None
    name: YamlNode | None = None


class _Index:
    """Finds cells by their values without walking all of them for each rule."""

    def __init__(self, drafts: list[_Draft]) -> None:
        self.cells: dict[str, dict[str, set[int]]] = defaultdict(lambda: defaultdict(set))
        for number, draft in enumerate(drafts):
            for choice in draft.choices:
                self.cells[choice.key][choice.text].add(number)

    def matching(self, rule: YamlNode, label: str) -> set[int]:
        entries = dotted(rule.mapping("{blas: mkl}"), are_axes=True)
        if not entries:
            raise rule.error(f"{label} is empty, so it matches every cell", "Name an axis and its value.")
        return set.intersection(*(self._having(key, node, label) for key, node in entries.items()))

    def _having(self, key: str, node: YamlNode, label: str) -> set[int]:
        if key not in self.cells:
            raise node.key_error(
                f"{label} names `{key}`, which is not an axis", suggest(key, self.cells, "axes")
            )
        values = self.cells[key]
        text = read_choice(key, node, EnvironmentReader()).text
        if text not in values:
            raise node.error(
                f"{label} matches no cell: axis `{key}` has no value {shown(text)}",
                suggest(text, values, "values"),
            )
        return values[text]


def read_cells(file: MatrixFile, reader: EnvironmentReader) -> tuple[Cell, ...]:
    """The baseline comes first."""
    axes = _read_axes(file.axes) if file.axes else {}
    count = math.prod(map(len, axes.values()))
    if count + len(file.include) > MAX_CELLS:
        total = f"{count + len(file.include):,}" if count < 10**12 else "over a trillion"
        raise file.at("axes" if count > MAX_CELLS else "include").key_error(
            f"the matrix has {total} cells, and the limit is {MAX_CELLS:,}, counted before `exclude`",
            "Use fewer values, split the matrix, or list the cells that matter under `include`.",
        )
    shared = reader.read(file.environment)[0] if file.environment else []
    choices = [_read_axis(key, values, reader) for key, values in axes.items()]
    drafts = [_Draft(combination) for combination in itertools.product(*choices)]
    drafts = _exclude(drafts, file.exclude) + [_read_include(node, reader) for node in file.include]
    names = _names(drafts, {key for key, values in axes.items() if len(values) == 1}, file.environment)
    cells = []
    for name, draft in zip(names, drafts, strict=True):
        cells.append(cell := _cell(name, draft, shared, reader))
        # Every cell holds a copy of what they share, so a small file can stand for gigabytes.
        if (size := len(cell.model_dump_json())) * len(drafts) > MAX_EXPANDED_BYTES:
            raise (file.environment or file.axes or file.at("include")).key_error(
                f"cell {shown(name)} takes {size:,} bytes, and {len(drafts):,} such cells"
                f" pass the limit of {MAX_EXPANDED_BYTES // 10**6} MB",
                "Split the matrix, or hand large data to the scenario through `mounts`.",
            )
    if file.include:
        _refuse_repeats(cells, drafts)
    if file.baseline:
        cells.insert(0, cells.pop(_baseline(file.baseline, drafts, names)))
    return tuple(cells)


def _read_axis(key: str, values: tuple[YamlNode, ...], reader: EnvironmentReader) -> list[Choice]:
    choices: dict[str, Choice] = {}
    for node in values:
        choice = read_choice(key, node, reader)
        if choices.setdefault(choice.text, choice) is not choice:
            raise node.error(
                f"axis `{key}` has the value {shown(choice.text)} twice, which makes identical cells",
                "Remove one of them.",
            )
    return list(choices.values())


def _exclude(drafts: list[_Draft], rules: tuple[YamlNode, ...]) -> list[_Draft]:
    index = _Index(drafts)
    excluded: set[int] = set()
    for rule in rules:
        excluded |= index.matching(rule, "`exclude`")
        if len(excluded) == len(drafts):
            raise rule.error("`exclude` removes every cell", "Remove this rule, or add a key to narrow it.")
    return [draft for number, draft in enumerate(drafts) if number not in excluded]


def _read_include(node: YamlNode, reader: EnvironmentReader) -> _Draft:
    entries = dict(node.mapping("- {blas: mkl, name: intel}", "an item of `include`"))
    name = entries.pop("name", None)
    choices = tuple(read_choice(key, value, reader) for key, value in dotted(entries, are_axes=True).items())
    return _Draft(choices, node, name if name and not name.is_null else None)


def _cell(name: str, draft: _Draft, shared: list[KeySetting], reader: EnvironmentReader) -> Cell:
    # A whole environment goes underneath, so that the other axes vary it.
    ordered = sorted(draft.choices, key=lambda choice: choice.key != "environment")
    return Cell(
        name=name,
        environment=reader.build(itertools.chain(shared, *(choice.settings for choice in ordered))),
        axes={choice.key: choice.text for choice in draft.choices},
    )


def _names(drafts: list[_Draft], constant: set[str], environment: YamlNode | None) -> list[str]:
    plain = environment_name(environment.value) if environment and isinstance(environment.value, str) else ""
    short_keys = Counter(map(short_key, {choice.key for draft in drafts for choice in draft.choices}))

    def label(choice: Choice) -> str:
        group, dot, member = choice.key.partition(".")
        return f"{group}.{choice.label}" if dot and short_keys[member] > 1 else choice.label

    def describe(draft: _Draft) -> str:
        telling = [choice for choice in draft.choices if draft.included or choice.key not in constant]
        return ",".join(map(label, telling or draft.choices)) or plain or "default"

    described = [draft.name.text() if draft.name else describe(draft) for draft in drafts]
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


def _baseline(node: YamlNode, drafts: list[_Draft], names: list[str]) -> int:
    if not isinstance(node.value, dict):
        text = node.text()
        found = [number for number, name in enumerate(names) if name == text]
        found = found or [number for number, name in enumerate(names) if name.lower() == text.lower()]
        if len(found) != 1:
            raise node.error(f"`baseline` names no cell: {shown(text)}", suggest(text, names, "cells"))
        return found[0]
    found = sorted(_Index(drafts).matching(node, "`baseline`"))
    # An included cell that only adds keys must not make the plain one impossible to pick.
    exact = [
        number for number in found if len(drafts[number].choices) == len(dotted(node.value, are_axes=True))
    ]
    if len(found) == 1 or len(exact) == 1:
        return (exact or found)[0]
    cells = listed((names[number] for number in found or range(len(names))), between="; ")
    raise node.error(
        f"`baseline` matches {len(found) or 'no'} cells, and must match exactly one",
        f"Give a value for each axis, or one of these names: {cells}.",
    )
