"""A Python with no packages, which envlag surveys and probes far sooner than the one that runs the tests."""

import sys
import venv
from pathlib import Path

_FOLDER = Path(__file__).parents[1] / ".pytest_cache" / f"python-{sys.version.split()[0]}"
PYTHON = str(_FOLDER / "bin/python")


def make():
    if not Path(PYTHON).exists():
        venv.create(_FOLDER, symlinks=True, clear=True)
