"""The Markdown that GitHub Actions shows on a job's page."""

import os

from envlag.model.progress import Progress
from envlag.render.redaction import printable

_MOST_BYTES = 1024**2
"""GitHub drops the whole of a step's summary that is larger."""
_TOO_LONG = "\n\nThe rest is too long for this page. It is in the report.\n"


def append(markdown: str, progress: Progress) -> None:
    """Does nothing outside GitHub Actions. A summary that cannot be written does not cost the answer."""
    if not markdown or not (path := os.environ.get("GITHUB_STEP_SUMMARY")):
        return
    content = printable(markdown).encode() + b"\n"
    try:
        with open(path, "ab") as file:
            room = _MOST_BYTES - (file.tell() if file.seekable() else 0)
            if len(content) > room:
                kept = content[: max(room - len(_TOO_LONG), 0)].rpartition(b"\n")[0]
                content = kept and kept + _TOO_LONG.encode()
            file.write(content)
    except OSError as error:
        progress.say(f"Cannot add to GITHUB_STEP_SUMMARY, {path}: {error.strerror}.")
