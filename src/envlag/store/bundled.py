"""Where the bundled Dockerfiles, matrices, locks and scenarios are."""

from pathlib import Path

_PACKAGE = Path(__file__).resolve().parent.parent
# A wheel carries the folders inside the package; a checkout keeps them at its root.
_ROOT = _PACKAGE / "bundled" if (_PACKAGE / "bundled").is_dir() else _PACKAGE.parent.parent

GUEST = _PACKAGE / "guest"
IMAGES = _ROOT / "images"
MATRICES = IMAGES / "matrices"
SCENARIOS = _ROOT / "scenarios"
DEFAULT_MATRIX = "quick"
ADAPTER = SCENARIOS / "adapter"
THREADS = SCENARIOS / "threads"
NEW_THREAD = SCENARIOS / "new-thread"


def matrix_names() -> list[str]:
    return sorted(path.stem for path in MATRICES.glob("*.yaml"))


def thread_names() -> list[str]:
    return sorted(path.parent.name for path in THREADS.glob("*/thread.yaml"))


def scenario_names() -> list[str]:
    return sorted(path.parent.name for path in SCENARIOS.glob("*/scenario.yaml"))
