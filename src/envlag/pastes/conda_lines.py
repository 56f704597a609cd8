"""One conda package, as a row, a spec or an address."""

import re
from urllib.parse import unquote

from packaging.utils import canonicalize_name

from envlag.pastes import pip_lines
from envlag.pastes.paste import Listed

_NAME = r"[A-Za-z0-9_][A-Za-z0-9_.+-]*"
_VERSION = r"v?\d[A-Za-z0-9_.!+]*"
_BUILD = r"[A-Za-z0-9_.+]+"
ROW = re.compile(rf"({_NAME})\s+({_VERSION})\s+({_BUILD}|<pip>)(?:\s+(\S+))?")
EXPORTED = re.compile(rf"(?:\S+::)?{_NAME}==?{_VERSION}={_BUILD}")
_FILE = re.compile(
    rf"((?:https?|file)://\S+)/[\w-]+/({_NAME})-({_VERSION})-({_BUILD})\.(?:conda|tar\.bz2)(?:#\S*)?"
)
_BOUND = rf"(?:[<>]=?|[!~=]=|=)?(?:{_VERSION}\*?|\*)"
_SPEC = re.compile(
    rf"(?:(\S+)::)?({_NAME})(?:(?: |(?=[<>=!~]))({_BOUND}(?:[,|]{_BOUND})*)(?:[ =]([\w.+*]+))?)?", re.ASCII
)


def package(number: int, name: str, version: str, build: str, channel: str = "") -> Listed | None:
    if build in ("pypi_0", "<pip>", "dev_0") or channel in ("pypi", "<develop>"):
        if not re.fullmatch(pip_lines.NAME, name, re.ASCII):
            return None
        return pip_lines.pinned(number, name, version, "<develop>" if build == "dev_0" else "")
    if not re.fullmatch(rf"{_NAME} {_VERSION}", f"{name} {version}"):
        return None
    return Listed(_normalised(name), version, number, "conda", f"{name.lower()}=={version}", build, channel)


def row(number: int, text: str) -> Listed | None:
    match = ROW.fullmatch(text)
    return package(number, match[1], match[2], match[3], match[4] or "") if match else None


def explicit(number: int, text: str) -> Listed | None:
    match = _FILE.fullmatch(unquote(text)) if "://" in text else None
    return package(number, match[2], match[3], match[4], match[1]) if match else None


def spec(number: int, text: str) -> Listed | None:
    match = _SPEC.fullmatch(re.sub(r" ?([<>]=?|[!~=]=|[=,|]) ?", r"\1", " ".join(text.split())))
    if not match or not re.search("[A-Za-z]", match[2]):
        return None
    channel, name, bounds, build = (part or "" for part in match.groups())
    one = re.fullmatch(rf"(==?)?({_VERSION}?)(\.?\*)?", bounds)
    if one and build and "*" not in build + bounds:
        return package(number, name, one[2], build, channel)
    bounds = "" if bounds in ("*", "=*") else f"={bounds}" if bounds[:1].isdigit() else bounds
    version = one[2] if one else None
    return Listed(_normalised(name), version, number, "conda", f"{name.lower()}{bounds}", build, channel)


def _normalised(name: str) -> str:
    return name.lower() if name.startswith("_") else canonicalize_name(name)
