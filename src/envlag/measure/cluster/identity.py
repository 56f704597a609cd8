"""Which envlag a Python holds. Its text is run on nodes that may have another, or none."""

import hashlib
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path


def identity() -> str:
    """Empty without envlag. Two checkouts share a version, so the code counts too."""
    spec = find_spec("envlag")
    if not spec or not spec.origin:
        return ""
    package, code = Path(spec.origin).parent, hashlib.sha256()
    for file in sorted(package.rglob("*.py")):
        if not file.is_relative_to(package / "bundled"):
            code.update(file.read_bytes())
    return f"{version('envlag')} (code {code.hexdigest()[:8]})"


if __name__ == "__main__":
    print(identity())
