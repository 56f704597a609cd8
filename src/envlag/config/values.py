"""Single values as people write them: numbers, sizes, dates, versions, patterns, variables and parameters.

A function of text raises WrongValue. One named `read_...` takes the node, and raises the node's error.
"""

import math
import re
import shlex
from collections.abc import Collection
from contextlib import suppress
from datetime import date, datetime
from typing import get_args

from pydantic import JsonValue

from envlag.config.keys import WrongValue
from envlag.model import metrics
from envlag.model.environment import Blas
from envlag.model.quantities import parse_duration, parse_size
from envlag.text.nodes import NULLS, YamlNode, shown, suggest

_VARIABLE = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
_BOOLEANS = {"true": True, "yes": True, "on": True, "1": True}
_BOOLEANS |= {"false": False, "no": False, "off": False, "0": False}
_DECIMAL = r"[-+]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?"
_SMALLEST_MEMORY = 6 * 1024**2  # Docker refuses less
_REGEX_TOKEN = re.compile(r"\\.|\[\^?\]?(?:\\.|[^\]\\])*\]|\((?:\?P<|\?)?|\)", re.DOTALL)


def boolean(text: str) -> bool:
    if text.lower() not in _BOOLEANS:
        raise WrongValue("which is neither true nor false", "Write true or false.")
    return _BOOLEANS[text.lower()]


def one_of(text: str, known: Collection[str]) -> str:
    if text.lower() not in known:
        fix = f"Write {' or '.join(known)}." if len(known) == 2 else suggest(text, known, "values")
        raise WrongValue("which is not one of its values", fix)
    return text.lower()


def blas(text: str) -> str:
    return one_of(text, get_args(Blas))


def count(text: str, least: int = 1) -> int:
    match = re.fullmatch(r"\+?([0-9]{1,12})(?:\.00?)?", text)
    if not match or int(match[1]) < least:
        raise WrongValue(
            f"which is not a whole number from {least} up", "Write it in digits only, such as 2."
        )
    return int(match[1])


def number(text: str) -> float:
    with suppress(ValueError):
        if math.isfinite(found := float(text.rstrip("x%")) / (100 if text.endswith("%") else 1)):
            return found
    raise WrongValue("not a number", "Write it like 2, 1.5x or 40%.")


def cpus(text: str) -> float:
    digits = text.removesuffix("m")  # Kubernetes counts in thousandths
    found = float(digits) / (1 if digits == text else 1000) if re.fullmatch(_DECIMAL, digits) else 0
    if not 0.01 <= found < math.inf:
        raise WrongValue(
            "which is not a number of CPUs from 0.01 up",
            "Write it like 2 or 1.5, or leave it out for no limit.",
        )
    return found


def size(text: str, least: int = 1) -> int:
    try:
        found = parse_size(text)
    except (ValueError, OverflowError):
        raise WrongValue("not a size", "Write it like 512m or 2GiB.") from None
    if 0 < found < _SMALLEST_MEMORY and text[-1].isdigit():
        raise WrongValue("which without a unit would be bytes", f"Add the unit: {text}m or {text}g.")
    if not least <= found < 2**63:
        raise WrongValue(
            f"which is too {'small' if found < least else 'large'} to run with",
            "Write it like 512m or 2GiB, or leave it out.",
        )
    return found


def memory(text: str) -> int:
    return size(text, _SMALLEST_MEMORY)


def duration(text: str) -> float:
    spelled = re.sub(r"(?<![a-z])(?:(s)ec(?:ond)?|(m)in(?:ute)?|(h)(?:ou)?r)s?\b", r"\1\2\3", text.lower())
    with suppress(ValueError):
        if math.isfinite(seconds := parse_duration(spelled)):
            return seconds
    raise WrongValue("not a duration above zero", "Write it like 90s, 10m or 1h30m.")


def day(text: str) -> date:
    spelled = re.sub(
        r"(?i)(?:T|,? +)\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)? *(?:[ap]m)? *(?:Z|UTC|[-+][\d:]+)?$", "", text
    )
    spelled = " ".join(re.split(r"[-/., ]+", re.sub(r"(?<=\d)(?:st|nd|rd|th)\b", "", spelled)))
    spelled = re.sub(r"^(\d{4})(\d\d)(\d\d)$", r"\1 \2 \3", spelled)
    readings = set()
    for form in ("%Y %m %d", "%d %m %Y", "%m %d %Y", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y"):
        with suppress(ValueError):
            readings.add(datetime.strptime(spelled, form).date())
    if len(readings) > 1:
        first, second = sorted(readings)
        raise WrongValue("which is ambiguous", f"Write {first} or {second}.")
    if not readings:
        raise WrongValue("not a date", "Write year-month-day, like 2024-03-01.")
    return readings.pop()


def python(text: str) -> str:
    spelled = re.sub(r"^(?:py|cp)3(\d+)$", r"3.\1", text.lower())
    match = re.fullmatch(r"(?:c?python|py|v)?[ =-]*(3\.([0-9]{1,2})(?:\.[0-9]{1,3})?)(?:\.[*x]|\*)?", spelled)
    if match and int(match[2]) >= 7:
        return match[1]
    if match or spelled.startswith("2."):
        guess = "Did you mean 3.10? " if spelled == "3.1" else ""
        raise WrongValue("which is too old for envlag", f"{guess}Use 3.7 or later.")
    also = f" For an interpreter that you have, write `existing: python:{text}`." if "/" in text else ""
    raise WrongValue("not a Python version", f"Write it like 3.11 or 3.11.4.{also}")


def cuda(text: str) -> str | None:
    if text.lower() == "none":
        return None
    spelled = re.sub(r"^cu(\d\d)(\d)$", r"\1.\2", text.lower())
    # Packages are built for a minor version, so a patch number picks nothing.
    match = re.fullmatch(
        r"(?:cuda|v)?[ =-]*((?:[89]|[12][0-9])(?:\.[0-9]{1,2})?)(?:\.(?:[0-9]+|[*x]))?", spelled
    )
    if not match:
        raise WrongValue("not a CUDA version", "Write it like 12.6, or leave it out for no CUDA.")
    return match[1]


def module(text: str) -> str:
    if text.endswith(".py") or not all(re.fullmatch(r"\w[\w-]*", part) for part in text.split(".")):
        raise WrongValue(
            "not the name of a module",
            "Write what follows `python -m`, like package.train, and give its arguments apart.",
        )
    return text


def metric(text: str) -> str:
    kind, _, name = text.partition(":")
    if text not in metrics.PLAIN and not (kind in metrics.NAMED and name):
        known = [*metrics.PLAIN, *(f"{each}:NAME" for each in metrics.NAMED)]
        raise WrongValue("not a metric", suggest(text, known, "metrics"))
    return text


def read_arguments(node: YamlNode) -> tuple[str, ...]:
    if isinstance(node.value, tuple):
        return tuple(item.verbatim() for item in node.value if item.value or not item.plain)
    if isinstance(node.value, dict):
        raise node.error(f"{node.label} is a mapping", "Write it as in a shell, like `args: --steps 100`.")
    try:
        return tuple(shlex.split(node.value.replace("\\\n", "")))
    except ValueError as error:
        cause = "an unbalanced quote" if "quotation" in str(error) else "a backslash at its end"
        raise node.error(
            f"{node.label} has {cause}: {shown(node.value)}",
            "Close the quote, or escape it as a shell would.",
        ) from None


def read_command(node: YamlNode) -> tuple[str, ...]:
    words = read_arguments(node)
    if all(re.match(r"\w+=|\s*$", word) for word in words):
        raise node.error(f"{node.label} names no program", "Write it like `pytest -q tests`.")
    typed = node.value.strip() if isinstance(node.value, str) else ""
    unquoted = re.sub(r"""\\.|'[^']*'|"(?:\\.|[^"\\])*\"""", "", typed, flags=re.DOTALL)
    if operator := re.search(r"[|&;<>`]+|\$", unquoted):
        raise node.error(
            f"{node.label} holds {shown(operator[0])}, and no shell reads it",
            f"Give it to one: {shown(shlex.join(['bash', '-c', typed]))}.",
        )
    return words


def read_pattern(node: YamlNode) -> str:
    if not isinstance(node.value, str) or not node.value:
        raise node.error(f"{node.label} is not a pattern", "Give a regular expression, in single quotes.")
    # A block of text ends in a newline, which no line of output holds.
    pattern = node.value.rstrip("\n")
    try:
        re.compile(pattern)
    except (re.error, OverflowError, RecursionError) as error:
        raise node.error(
            f"{node.label} is not a regular expression: {error} in {shown(pattern)}",
            "Put a backslash before each ( ) [ * + or ? that stands for itself.",
        ) from None
    return pattern


def read_number_pattern(node: YamlNode) -> str:
    pattern = read_pattern(node)
    if (groups := _outer_groups(pattern)) > 1:
        raise node.error(
            f"{node.label} has {groups} groups, so it is unclear which one is the number: {shown(pattern)}",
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


def core_value(text: str) -> JsonValue:
    """What YAML 1.2's core schema makes of a scalar without quotes."""
    if text in NULLS:
        return None
    if text in ("true", "True", "TRUE", "false", "False", "FALSE"):
        return text.lower() == "true"
    # Python refuses to convert thousands of digits; such a number falls through to infinity.
    if re.fullmatch(r"[-+]?[0-9]{1,1000}", text):
        return int(text)
    if re.fullmatch(r"0o[0-7]{1,1000}|0x[0-9a-fA-F]{1,1000}", text):
        return int(text, 0)
    if re.fullmatch(_DECIMAL, text):
        return float(text)
    if re.fullmatch(r"[-+]?\.(?:inf|Inf|INF)|\.(?:nan|NaN|NAN)", text):
        return float(text.replace(".", ""))
    return text


def read_param(node: YamlNode) -> JsonValue:
    if isinstance(node.value, tuple):
        return [read_param(item) for item in node.value]
    if isinstance(node.value, dict):
        return {key: read_param(value) for key, value in members(node).items()}
    value = core_value(node.value) if node.plain else node.value
    if isinstance(value, float) and not math.isfinite(value):
        raise node.error(
            f"{node.label} holds {shown(node.value)}, and JSON has no such number",
            "Put quotes around it to pass it as text.",
        )
    return value


def read_choices(node: YamlNode) -> tuple[JsonValue, ...]:
    if not isinstance(node.value, tuple):
        raise node.key_error(f"{node.label} has no list of values", "Write it like `[1, 2, 4]`.")
    return tuple(map(read_param, node.value))


def members(node: YamlNode) -> dict[str, YamlNode]:
    """Between braces, `{lr:0.1}` and the end of `{size: 1,000}` are keys with no value, and are refused."""
    example = {"env": "env: {OMP_NUM_THREADS: 1}", "limits": "limits: {memory: 4g}"}
    entries = node.mapping(example.get(node.key, "params: {steps: 100}"))
    for key, value in entries.items():
        if value.plain and value.value == "" and re.search(r"[:=]|^\d", key):
            raise value.key_error(
                f"{shown(key)} reads as a key with no value",
                "Write `key: value`, with a space after the colon, and quote a value that holds a comma.",
            )
    return entries


def variables(node: YamlNode) -> dict[str, YamlNode]:
    """A mapping, or a list of `NAME=value` as Docker takes them."""
    found: dict[str, YamlNode] = {}
    for item in node.filled():
        if isinstance(item.value, str) and "=" in item.value:
            name, _, text = item.value.partition("=")
            if re.search(r"\s[A-Z_][A-Z0-9_]*=|^[\"']", text):
                raise item.error(
                    f"{shown(item.value)} is written for a shell", "Write one `NAME: value` per line."
                )
            pairs = {name: item.part(text)}
        else:
            pairs = members(item)
        for name, value in pairs.items():
            if value.plain and value.value == "":
                raise value.key_error(
                    f"variable {shown(name)} has no value",
                    'Write "" to set it to nothing, or remove it. Quote a value that holds a comma.',
                )
            if found.setdefault(name, value) is not value:
                raise item.error(f"variable {shown(name)} is repeated", "Keep one of them.")
    return found


def read_variable_names(node: YamlNode) -> tuple[str, ...]:
    for item in node.filled():
        if not _VARIABLE.fullmatch(item.text()):  # not quoted, since it may be the secret itself
            raise item.error(
                "`pass_env` takes only the names of variables",
                "Write `pass_env: [HF_TOKEN]`, with no `$` and no value.",
            )
    return tuple(sorted({item.text() for item in node.filled()}))


def read_variables(node: YamlNode) -> dict[str, str | None]:
    for name, value in node.mapping().items():
        if not _VARIABLE.fullmatch(name):
            raise value.key_error(
                f"{shown(name)} is not the name of a variable",
                "Write `NAME: value`, with only letters, digits and _ in the name.",
            )
    return {name: None if value.is_null else value.verbatim() for name, value in node.mapping().items()}
