"""A user's own Dockerfile -> an image."""

import subprocess
from pathlib import Path

from envlag.model.errors import BadInput, BuildFailed
from envlag.runtimes.docker.engine import LABEL, REPOSITORY, Engine
from envlag.runtimes.outcomes import log_tail
from envlag.store import temporaries


def build(engine: Engine, program: str, path: Path) -> str:
    """Returns a tag that names the content. `path` is the file, or the folder to build in."""
    file = path / "Dockerfile" if path.is_dir() else path
    context = file.parent
    if file == path and context.name in ("docker", ".docker", "dockerfiles"):
        context = context.parent
    with temporaries.folder() as scratch:
        # The SDK has only the old builder, which knows neither `RUN --mount` nor here-documents.
        command = [program, "build", "--force-rm", f"--label={LABEL}=1", f"--iidfile={scratch}/id"]
        try:
            done = subprocess.run(
                [*command, f"--file={file}", context],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                errors="replace",
            )
        except FileNotFoundError:
            raise BadInput(
                f"A `dockerfile:` needs the `{program}` command.", "Install it, or give a built `image:TAG`."
            ) from None
        if done.returncode:
            engine.check_room(done.stdout)
            raise BuildFailed(
                f"{file} does not build in {context}. Its log ends:{log_tail(done.stdout)}",
                "Where it needs arguments or another folder, build it yourself and give `image:TAG`.",
            )
        image = (scratch / "id").read_text().strip()
    tag = f"dockerfile-{image.rpartition(':')[2][:16]}"
    with engine.talking():
        engine.api.tag(image, REPOSITORY, tag)
    return f"{REPOSITORY}:{tag}"
