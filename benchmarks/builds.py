"""How long `build` takes: from an empty cache, from a warm one, and after one package has changed."""

import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.program import envlag
from benchmarks.rows import Row
from envlag.runtimes.docker.engine import Engine

# A date that nothing else uses, so that its images can be removed.
_ENVIRONMENT = """\
python: "3.11"
as_of: 2025-08-17
blas: openblas
pip: [gymnasium, matplotlib, requests, rich, networkx, sympy, aiohttp, pytest, tqdm=={tqdm}]
"""


def measure() -> Iterator[Row]:
    engine = Engine()
    made: list[str] = []
    with tempfile.TemporaryDirectory(prefix="envlag-bench-") as temporary:
        folder = Path(temporary)

        def build(what: str, tqdm: str = "4.67.1") -> Row:
            (file := folder / "environment.yaml").write_text(_ENVIRONMENT.format(tqdm=tqdm))
            done = envlag("build", "--env", file, results=folder, ENVLAG_CACHE=str(folder / "cache"))
            cell = done.answer["cells"][0]
            made.append(cell["built"])
            return Row(
                f"{what} ({cell['bytes'] / 1024**2:.0f} MiB of packages)", f"{done.seconds:.1f}s", "", None
            )

        def remove_images() -> None:
            while made:
                if not engine.remove(tag := made.pop()):
                    raise SystemExit(f"{tag} is in use, so its build cannot be timed.")

        try:
            # Untimed: it makes the base image and finds those of a bench that was killed.
            for tqdm in ("4.67.1", "4.66.6"):
                build("", tqdm)
            remove_images()
            shutil.rmtree(folder / "cache")
            yield build("cold: solved, downloaded, compiled and checked")
            remove_images()
            yield build("warm: the packages cached, the image removed")
            yield build("nothing to do")
            yield build("one package changed", tqdm="4.66.6")
        finally:
            remove_images()
