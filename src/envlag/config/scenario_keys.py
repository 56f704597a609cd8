"""A scenario's keys, read the same way from its file, from a matrix and from flags."""

import os
import re
import shlex
from collections.abc import Callable
from pathlib import Path
from typing import Any

from packaging.utils import InvalidName, canonicalize_name

from envlag.config.nodes import Node, shown
from envlag.config.searchables import read_searchables
from envlag.config.values import read_boolean, read_count, read_duration, read_params
from envlag.model.scenario import Scenario

_REGEX_TOKEN = re.compile(r"\\.|\[\^?\]?(?:\\.|[^\]\\])*\]|\((?:\?P<|\?)?|\)", re.DOTALL)


def override(scenario: Scenario, entries: dict[str, Node], prefix: str = "") -> Scenario:
    """`scenario` with the keys in `entries`. `prefix` is `--` where they are flags."""
    given = {key: node for key, node in entries.items() if not node.is_null}
    changes: dict[str, Any] = {}
    for pair in (("script", "module"), ("cost", "rate")):
        if all(key in given for key in pair):
            raise given[pair[1]].key_error(
                f"`{prefix}{pair[0]}` and `{prefix}{pair[1]}` cannot both be given", "Keep one of them."
            )
        if any(key in given for key in pair):
            changes |= dict.fromkeys(pair)
    if "until" in given:
        changes["count"] = 1  # the old count was of other lines
    for key, node in given.items():
        label = f"`{prefix}{key}`"
        if key == "script":
            changes[key] = _read_script(node, scenario.folder)
        elif key == "params":
            changes[key] = scenario.params | read_params(node, label)
        elif key != "vary":
            changes["duration" if key == "for" else key] = _READERS[key](node, label)
    if "vary" in given:
        params = changes.get("params", scenario.params)
        changes["vary"] = scenario.vary | read_searchables(given["vary"], params)
    result = scenario.model_copy(update=changes)
    if "count" in given and not result.until:
        raise given["count"].key_error(
            f"`{prefix}count` needs `{prefix}until`", f"Add `{prefix}until` with the lines to count."
        )
    if result.duration and result.deadline and result.deadline <= result.duration:
        raise (given.get("deadline") or given["for"]).error(
            f"the deadline ({result.deadline:g}s) is not after `{prefix}for` ({result.duration:g}s),"
            " so every trial would time out",
            f"Raise `{prefix}deadline`, or shorten `{prefix}for`.",
        )
    return result


def _read_script(node: Node, folder: Path) -> str:
    text = node.text("`script`")
    path = Path(os.path.abspath(folder / text))
    if not os.path.isfile(path):
        fix = "Put its arguments under `args`." if ".py " in text else f"Give a path relative to {folder}."
        raise node.error(f"there is no script {path}", fix)
    if not path.is_relative_to(folder):
        raise node.error(
            f"{shown(text)} is outside {folder}, and a trial sees only that folder",
            "Move the script into it, or scenario.yaml up to a folder that holds the script.",
        )
    return path.relative_to(folder).as_posix()


def _read_module(node: Node, label: str) -> str:
    text = node.text(label)
    parts = text.split(".")
    if text.endswith(".py") or not all(re.fullmatch(r"[\w][\w-]*", part) for part in parts):
        raise node.error(
            f"{label} is {shown(text)}, not the name of a module",
            "Write what follows `python -m`, like package.train, and give its arguments apart.",
        )
    return text


def _read_args(node: Node, label: str) -> tuple[str, ...]:
    if isinstance(node.value, tuple):
        return tuple(
            item.verbatim(f"an item of {label}") for item in node.value if item.value or not item.plain
        )
    if isinstance(node.value, dict):
        raise node.error(f"{label} is a mapping", "Write it as in a shell, like `args: --steps 100`.")
    try:
        return tuple(shlex.split(node.value.replace("\\\n", "")))
    except ValueError as error:
        cause = "an unbalanced quote" if "quotation" in str(error) else "a backslash at its end"
        raise node.error(
            f"{label} has {cause}: {shown(node.value)}", "Close the quote, or escape it as a shell would."
        ) from None


def _read_needs(node: Node, label: str) -> tuple[str, ...]:
    names = []
    for item in node.filled():
        text = item.text(f"an item of {label}")
        try:
            names.append(canonicalize_name(text, validate=True))
        except InvalidName:
            raise item.error(
                f"{shown(text)} is not the name of a package",
                "List names only, like `needs: [ray, torch]`. Versions belong in the environment.",
            ) from None
    return tuple(dict.fromkeys(names))


def _read_pattern(node: Node, label: str) -> str:
    if not isinstance(node.value, str) or not node.value:
        raise node.error(f"{label} is not a pattern", "Give a regular expression, in single quotes.")
    # A block of text ends in a newline, which no line of output holds.
    pattern = node.value.rstrip("\n")
    try:
        re.compile(pattern)
    except (re.error, OverflowError, RecursionError) as error:
        raise node.error(
            f"{label} is not a regular expression: {error} in {shown(pattern)}",
            "Put a backslash before each ( ) [ * + or ? that stands for itself.",
        ) from None
    return pattern


def _read_number_pattern(node: Node, label: str) -> str:
    pattern = _read_pattern(node, label)
    if (groups := _outer_groups(pattern)) > 1:
        raise node.error(
            f"{label} has {groups} groups, so it is unclear which one is the number: {shown(pattern)}",
            "Keep (...) around the number, and write the others as (?:...).",
        )
    return pattern


def _outer_groups(pattern: str) -> int:
    r"""Groups inside the first, as in `(\d+(\.\d+)?)`, leave no doubt and are not counted."""
    open_groups: list[bool] = []
    count = 0
    for token in _REGEX_TOKEN.findall(pattern):
        if token.startswith("("):
            captures = token != "(?"
            count += captures and not any(open_groups)
            open_groups.append(captures)
        elif token == ")" and open_groups:
            open_groups.pop()
    return count


def read_description(node: Node, label: str) -> str:
    return "" if node.is_null else node.verbatim(label).strip()


_READERS: dict[str, Callable[[Node, str], Any]] = {
    "name": Node.text,
    "description": read_description,
    "module": _read_module,
    "args": _read_args,
    "needs": _read_needs,
    "phases": read_boolean,
    "same_work": read_boolean,
    "cost": _read_number_pattern,
    "rate": _read_number_pattern,
    "until": _read_pattern,
    "count": read_count,
    "for": read_duration,
    "deadline": read_duration,
}
