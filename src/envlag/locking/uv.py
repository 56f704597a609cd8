"""Runs uv with the user's indexes and certificates, and with none of their other uv settings."""

import os
import subprocess
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

from uv import find_uv_bin

from envlag.locking.index_settings import IndexSettings
from envlag.store import cache, temporaries

# A build backend may run on another Python than ours, which our paths would break.
_DROPPED = ("UV_", "PYTHONPATH", "PYTHONHOME")
_KEPT = ("UV_HTTP_", "UV_CONCURRENT_", "UV_KEYRING_", "UV_OFFLINE")


def run(
    arguments: Sequence[str],
    settings: IndexSettings,
    *,
    python: str = sys.executable,
    config: str = "",
    stop: Callable[[str], object] = lambda line: False,
) -> subprocess.CompletedProcess[str]:
    """Ends uv, as a failure, at the first line of its messages for which `stop` is true."""
    variables = {k: v for k, v in os.environ.items() if not k.startswith(_DROPPED) or k.startswith(_KEPT)}
    # Addresses go in variables because anyone on the host can read a command line, passwords included.
    chosen = {
        "UV_INDEX": " ".join(settings.indexes[:-1]),
        "UV_DEFAULT_INDEX": "".join(settings.indexes[-1:]),
        "UV_FIND_LINKS": ",".join(settings.find_links),
        "UV_INDEX_STRATEGY": settings.strategy,
        "UV_INSECURE_HOST": " ".join(settings.connection.trusted_hosts),
        "UV_CACHE_DIR": str(cache.folder("uv")),
        "UV_NO_WRAP": "1",
        "RUST_LOG": "uv_resolver=warn",
    }
    variables |= settings.connection.variables() | {name: value for name, value in chosen.items() if value}
    with temporaries.folder() as scratch:
        Path(scratch, "uv.toml").write_text(config, encoding="utf-8")
        options = ["--config-file", "uv.toml", "--python", python, "--no-python-downloads", "--system-certs"]
        options += ["--color", "never", "--no-progress", *([] if settings.indexes else ["--no-index"])]
        command = [find_uv_bin(), *arguments, *options]
        output, messages = Path(scratch, "output"), []
        with (
            output.open("wb") as file,
            subprocess.Popen(
                command,
                cwd=scratch,
                env=variables,
                stdin=subprocess.DEVNULL,
                stdout=file,
                stderr=subprocess.PIPE,
                encoding="utf-8",
                errors="replace",
            ) as process,
        ):
            stopped = False
            for line in process.stderr or ():
                messages.append(line)
                if stopped := bool(stop(line)):
                    process.terminate()
                    break
        status = 1 if stopped else process.returncode
        return subprocess.CompletedProcess(command, status, output.read_text("utf-8"), "".join(messages))
