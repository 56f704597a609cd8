"""NAME or FILE -> matrix."""

import os

from envlag.config.cells import read_cells
from envlag.config.environments import EnvironmentReader
from envlag.config.files import MatrixFile, read_file
from envlag.config.scenarios import read_entry
from envlag.model.errors import BadInput
from envlag.model.matrix import Matrix
from envlag.model.scenario import Scenario
from envlag.store import bundled
from envlag.text.nodes import argument, shown, suggest

MAX_PAIRS = 10_000


def load_matrix(name_or_path: str, reader: EnvironmentReader | None = None) -> Matrix:
    names = bundled.matrix_names()
    text = str(bundled.MATRICES / f"{name_or_path}.yaml") if name_or_path in names else name_or_path
    name = argument(text)
    path = name.path(text)
    if not os.path.lexists(path):
        raise BadInput(
            f"there is no matrix {shown(text)}: it is not bundled, and {path} is missing",
            f"Give a YAML file or a bundled name. {suggest(text, names, 'bundled matrices')}",
        )
    file = read_file(MatrixFile, name)
    cells = read_cells(file, reader or EnvironmentReader())
    if len(cells) * (scenarios := len(file.scenarios)) > MAX_PAIRS:
        raise file.at("scenarios").key_error(
            f"{scenarios:,} scenarios in {len(cells):,} cells pass the limit of {MAX_PAIRS:,} pairs",
            "Split the matrix.",
        )
    return Matrix(
        name=path.stem,
        description=file.description,
        path=path,
        cells=cells,
        scenarios=_read_scenarios(file),
        budget=file.budget,
    )


def _read_scenarios(file: MatrixFile) -> tuple[Scenario, ...]:
    scenarios: dict[str, Scenario] = {}
    for item in file.scenarios:
        scenario = read_entry(item)
        if scenarios.setdefault(scenario.name, scenario) is not scenario:
            raise item.error(
                f"two scenarios are named {shown(scenario.name)}",
                "Remove one, or name it, like `- {scenario: train.py, name: large}`.",
            )
    if not scenarios:
        raise file.at("scenarios").key_error(
            "the matrix has no scenarios, so there is nothing to time",
            "Add `scenarios: [train.py]`, with scripts, folders or bundled names.",
        )
    return tuple(scenarios.values())
