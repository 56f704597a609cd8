"""Poetry's way to write a requirement -> pip's."""

import re
from typing import Any

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from envlag.pastes.needs import both, either

_BOUND = re.compile(r"(\^|~=?|[<>!=]=?|)\s*(\*|v?\d[\w.*+!-]*)[\s,]*")


def specifier(constraint: str) -> str:
    """pip has no `or`, so the last alternative stands for them all."""
    return _alternatives(constraint)[-1]


def allows(constraint: str, version: str) -> bool:
    return any(SpecifierSet(each).contains(version, prereleases=True) for each in _alternatives(constraint))


def variants(dependency: Any) -> list[dict[str, Any]]:
    """A dependency is a constraint, a table, or a table for each Python or platform."""
    listed = dependency if isinstance(dependency, list) else [dependency]
    return [{"version": each} if isinstance(each, str) else each for each in listed]


def python(constraint: str) -> str:
    """To Poetry, `python = "3.10"` is any 3.10."""
    return re.sub(r"(^|\|)\s*=*\s*(\d\.\d+)\s*(?=$|\|)", r"\1\2.*", constraint)


def marker(variant: dict[str, Any]) -> str:
    def compared(bound: str) -> str:
        operator, version = re.split(r"(?<=[<>=])(?=\d)", bound, maxsplit=1)
        is_minor = version.count(".") < 2
        return f'{"python_version" if is_minor else "python_full_version"} {operator} "{version}"'

    pythons = _alternatives(python(variant.get("python", "*")))
    return both(
        variant.get("markers", ""),
        either([both(*map(compared, filter(None, each.split(",")))) for each in pythons]),
        f'sys_platform == "{variant["platform"]}"' if "platform" in variant else "",
    )


def _alternatives(constraint: str) -> list[str]:
    found = []
    for alternative in re.split(r"\|\|?", constraint):
        if len(alternative) > 500 or _BOUND.sub("", alternative).strip():
            raise ValueError(f"{constraint[:60]!r} is not a range of versions")
        found.append(",".join(filter(None, (_bound(*each) for each in _BOUND.findall(alternative)))))
    return found


def _bound(operator: str, version: str) -> str:
    if version == "*":
        return ""
    if operator in ("", "=", "==", "!="):
        return f"{'!=' if operator == '!=' else '=='}{version.removeprefix('v')}"
    version = version.removeprefix("v").removesuffix(".*")
    release = Version(version).release
    if operator == "^":
        held = next((place for place, number in enumerate(release[:3]) if number), len(release[:3]) - 1)
    elif operator == "~":
        held = min(1, len(release) - 1)
    else:
        return f"{operator}{version}"
    return f">={version},<{'.'.join(map(str, (*release[:held], release[held] + 1)))}"
