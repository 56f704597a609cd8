"""NAME or FILE -> matrix."""

import os

from envlag.config import settings
from envlag.config.cells import read_cells
from envlag.config.documents import KEYS, read_document
from envlag.config.nodes import Node, argument, check_key, shown, suggest
from envlag.config.scenario_keys import read_description
from envlag.config.scenarios import read_entry
from envlag.config.selection import select
from envlag.config.values import read_duration
from envlag.model.errors import BadInput
from envlag.model.matrix import Matrix
from envlag.model.scenario import Scenario
from envlag.store import bundled

__all__ = ["load_matrix", "select"]

MAX_PAIRS = 10_000


def load_matrix(name_or_path: str, *, trust_paste: bool = False) -> Matrix:
    names = bundled.matrix_names()
    text = str(bundled.MATRICES / f"{name_or_path}.yaml") if name_or_path in names else name_or_path
    name = argument(text, trusts_pastes=trust_paste)
    path = name.path(text)
    if not os.path.lexists(path):
        raise BadInput(
            f"there is no matrix {shown(text)}: it is not bundled, and {path} is missing",
            f"Give a YAML file or a bundled name. {suggest(text, names, 'bundled matrices')}",
        )
    root = read_document(name, "a matrix")
    entries = root.mapping("a matrix", "scenarios: [train.py]")
    for key, node in entries.items():
        if key in settings.KEYS:
            raise node.key_error(
                f"`{key}` is not a key of a matrix", "Put it under `environment:` or `axes:`."
            )
        check_key(key, node, KEYS["a matrix"], "a matrix")
    given = {key: node for key, node in entries.items() if node.items()}
    cells = read_cells(given)
    if "scenarios" in given and len(cells) * (scenarios := len(given["scenarios"].filled())) > MAX_PAIRS:
        raise given["scenarios"].key_error(
            f"{scenarios:,} scenarios in {len(cells):,} cells pass the limit of {MAX_PAIRS:,} pairs",
            "Split the matrix.",
        )
    return Matrix(
        name=path.stem,
        description=read_description(given["description"], "`description`") if "description" in given else "",
        path=path,
        cells=cells,
        scenarios=_read_scenarios(entries.get("scenarios"), root),
        budget=read_duration(given["budget"], "`budget`") if "budget" in given else None,
    )


def _read_scenarios(node: Node | None, root: Node) -> tuple[Scenario, ...]:
    scenarios: dict[str, Scenario] = {}
    for item in node.filled() if node else ():
        scenario = read_entry(item)
        if scenarios.setdefault(scenario.name, scenario) is not scenario:
            raise item.error(
                f"two scenarios are named {shown(scenario.name)}",
                "Remove one, or name it, like `- {scenario: train.py, name: large}`.",
            )
    if not scenarios:
        raise (node or root).key_error(
            "the matrix has no scenarios, so there is nothing to time",
            "Add `scenarios: [train.py]`, with scripts, folders or bundled names.",
        )
    return tuple(scenarios.values())
