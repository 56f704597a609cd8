"""Single values: numbers, sizes, durations, dates, versions and parameters."""

import math
import re
from contextlib import suppress
from datetime import date, datetime
from typing import get_args

from pydantic import JsonValue

from envlag.config.nodes import NULLS, Node, shown, suggest
from envlag.model.environment import Blas
from envlag.model.quantities import parse_duration, parse_size

_BOOLEANS = {"true": True, "yes": True, "on": True, "1": True}
_BOOLEANS |= {"false": False, "no": False, "off": False, "0": False}
_DECIMAL = r"[-+]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?"
_SMALLEST_MEMORY = 6 * 1024**2  # Docker refuses less


def read_boolean(node: Node, label: str) -> bool:
    text = node.text(label)
    if text.lower() not in _BOOLEANS:
        raise node.error(f"{label} is {shown(text)}, which is neither true nor false", "Write true or false.")
    return _BOOLEANS[text.lower()]


def read_count(node: Node, label: str, least: int = 1) -> int:
    text = node.text(label)
    match = re.fullmatch(r"\+?([0-9]{1,12})(?:\.00?)?", text)
    if not match or int(match[1]) < least:
        raise node.error(
            f"{label} is {shown(text)}, which is not a whole number from {least} up",
            "Write it in digits only, such as 2.",
        )
    return int(match[1])


def read_cpus(node: Node, label: str) -> float:
    text = node.text(label)
    number = text.removesuffix("m")  # Kubernetes counts in thousandths
    cpus = float(number) / (1 if number == text else 1000) if re.fullmatch(_DECIMAL, number) else 0
    if not 0.01 <= cpus < math.inf:
        raise node.error(
            f"{label} is {shown(text)}, which is not a number of CPUs from 0.01 up",
            "Write it like 2 or 1.5, or leave it out for no limit.",
        )
    return cpus


def read_size(node: Node, label: str, least: int = 1) -> int:
    text = node.text(label)
    try:
        size = parse_size(text)
    except (ValueError, OverflowError):
        raise node.error(f"{label} is {shown(text)}, not a size", "Write it like 512m or 2GiB.") from None
    if 0 < size < _SMALLEST_MEMORY and text[-1].isdigit():
        raise node.error(
            f"{label} is {text} without a unit, which would be {text} bytes",
            f"Add the unit: {text}m or {text}g.",
        )
    if not least <= size < 2**63:
        raise node.error(
            f"{label} is {shown(text)}, which is too {'small' if size < least else 'large'} to run with",
            "Write it like 512m or 2GiB, or leave it out.",
        )
    return size


def read_memory(node: Node, label: str) -> int:
    return read_size(node, label, _SMALLEST_MEMORY)


def read_duration(node: Node, label: str) -> float:
    text = node.text(label)
    spelled = re.sub(r"(?<![a-z])(?:(s)ec(?:ond)?|(m)in(?:ute)?|(h)(?:ou)?r)s?\b", r"\1\2\3", text.lower())
    with suppress(ValueError):
        if math.isfinite(seconds := parse_duration(spelled)):
            return seconds
    raise node.error(
        f"{label} is {shown(text)}, not a duration above zero", "Write it like 90s, 10m or 1h30m."
    )


def read_date(node: Node, label: str) -> date:
    text = node.text(label)
    day = re.sub(
        r"(?i)(?:T|,? +)\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)? *(?:[ap]m)? *(?:Z|UTC|[-+][\d:]+)?$", "", text
    )
    day = " ".join(re.split(r"[-/., ]+", re.sub(r"(?<=\d)(?:st|nd|rd|th)\b", "", day)))
    day = re.sub(r"^(\d{4})(\d\d)(\d\d)$", r"\1 \2 \3", day)
    readings = set()
    for form in ("%Y %m %d", "%d %m %Y", "%m %d %Y", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y"):
        with suppress(ValueError):
            readings.add(datetime.strptime(day, form).date())
    if len(readings) > 1:
        first, second = sorted(readings)
        raise node.error(f"{label} is {shown(text)}, which is ambiguous", f"Write {first} or {second}.")
    if not readings:
        raise node.error(f"{label} is {shown(text)}, not a date", "Write year-month-day, like 2024-03-01.")
    return readings.pop()


def read_python(node: Node, label: str) -> str:
    text = node.text(label)
    spelled = re.sub(r"^(?:py|cp)3(\d+)$", r"3.\1", text.lower())
    match = re.fullmatch(r"(?:c?python|py|v)?[ =-]*(3\.([0-9]{1,2})(?:\.[0-9]{1,3})?)(?:\.[*x]|\*)?", spelled)
    if match and int(match[2]) >= 7:
        return match[1]
    if match or spelled.startswith("2."):
        guess = "Did you mean 3.10? " if spelled == "3.1" else ""
        raise node.error(f"Python {text} is too old for envlag", f"{guess}Use 3.7 or later.")
    also = f" For an interpreter that you have, write `existing: python:{text}`." if "/" in text else ""
    raise node.error(
        f"{label} is {shown(text)}, not a Python version", f"Write it like 3.11 or 3.11.4.{also}"
    )


def read_cuda(node: Node, label: str) -> str | None:
    text = node.text(label)
    if text.lower() == "none":
        return None
    spelled = re.sub(r"^cu(\d\d)(\d)$", r"\1.\2", text.lower())
    # Packages are built for a minor version, so a patch number picks nothing.
    match = re.fullmatch(
        r"(?:cuda|v)?[ =-]*((?:[89]|[12][0-9])(?:\.[0-9]{1,2})?)(?:\.(?:[0-9]+|[*x]))?", spelled
    )
    if not match:
        raise node.error(
            f"{label} is {shown(text)}, not a CUDA version",
            "Write it like 12.6, or leave it out for no CUDA.",
        )
    return match[1]


def read_blas(node: Node, label: str) -> str:
    text = node.text(label)
    if text.lower() not in get_args(Blas):
        raise node.error(f"{shown(text)} is not a value of {label}", suggest(text, get_args(Blas), "values"))
    return text.lower()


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


def read_param(node: Node, label: str) -> JsonValue:
    if isinstance(node.value, tuple):
        return [read_param(item, label) for item in node.value]
    if isinstance(node.value, dict):
        return read_params(node, label)
    value = core_value(node.value) if node.plain else node.value
    if isinstance(value, float) and not math.isfinite(value):
        raise node.error(
            f"{label} holds {shown(node.value)}, and JSON has no such number",
            "Put quotes around it to pass it as text.",
        )
    return value


def read_params(node: Node, label: str) -> dict[str, JsonValue]:
    entries = node.mapping(label, "params: {steps: 100}")
    for key, value in entries.items():
        check_has_value(key, value)
    return {key: read_param(value, label) for key, value in entries.items()}


def check_has_value(key: str, node: Node) -> None:
    """Between braces, `{lr:0.1}` and the end of `{size: 1,000}` are keys with no value."""
    if node.plain and node.value == "" and re.search(r"[:=]|^\d", key):
        raise node.key_error(
            f"{shown(key)} reads as a key with no value",
            "Write `key: value`, with a space after the colon, and quote a value that holds a comma.",
        )
