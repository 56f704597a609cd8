"""`pip list --format=json` and `conda list --json`."""

import json
import re
from typing import Any

from envlag.config.nodes import shown
from envlag.model.errors import BadInput
from envlag.pastes import conda_lines, pip_lines
from envlag.pastes.lists import CONDA_LIST, PIP_LIST
from envlag.pastes.passages import LONGEST_LINE, Passage
from envlag.pastes.paste import Listed, Listing

_FIX = "Paste the command's output unchanged, or that of `pip freeze`."


def find(passage: Passage, label: str) -> list[Listing]:
    lines = [(number, text) for number, text in passage.lines if text and not text.startswith(("#", "//"))]
    text = "\n".join(text for _, text in lines).strip()
    if not re.match(r'\[\s*\{[^}]*"name"', text):
        return []
    first = lines[0][0]
    try:
        items, end = json.JSONDecoder().raw_decode(text)
    except (ValueError, RecursionError) as error:
        raise BadInput(
            f"{label}:{first}: the list that starts here is not valid JSON: {error}", _FIX
        ) from None
    listing = Listing(CONDA_LIST if '"build_string"' in text else PIP_LIST, first)
    listing.lines = {number for number, _ in lines[: text.count("\n", 0, end) + 1]}
    for item in items:
        if not (package := _package(first, item)):
            raise BadInput(f"{label}:{first}: {shown(str(item))} is not a package with a version", _FIX)
        listing.packages.append(package)
    return [listing]


def _package(line: int, item: Any) -> Listed | None:
    if not isinstance(item, dict):
        return None
    keys = ("name", "version", "build_string", "channel", "editable_project_location")
    name, version, build, channel, place = (str(item.get(key) or "").strip()[:LONGEST_LINE] for key in keys)
    package = conda_lines.package(line, name, version, build or "pypi_0", channel) if version else None
    return pip_lines.pinned(line, name, version, place) if package and place else package
