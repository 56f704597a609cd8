"""Runs uv with the user's indexes and certificates, and with none of their other uv settings."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from uv import find_uv_bin

from envlag.locking.index_settings import IndexSettings
from envlag.store import cache

_KEPT = ("UV_HTTP_", "UV_CONCURRENT_", "UV_KEYRING_", "UV_OFFLINE")


def run(
    arguments: Sequence[str], settings: IndexSettings, *, python: str = sys.executable, config: str = ""
) -> subprocess.CompletedProcess[str]:
    variables = {k: v for k, v in os.environ.items() if not k.startswith("UV_") or k.startswith(_KEPT)}
    # Addresses go in variables because anyone on the host can read a command line, passwords included.
    chosen = {
        "UV_INDEX": " ".join(settings.indexes[:-1]),
        "UV_DEFAULT_INDEX": "".join(settings.indexes[-1:]),
        "UV_FIND_LINKS": ",".join(settings.find_links),
        "UV_INDEX_STRATEGY": settings.strategy,
        "UV_INSECURE_HOST": " ".join(settings.connection.trusted_hosts),
        "UV_CACHE_DIR": str(cache.folder("uv")),
        "UV_NO_WRAP": "1",
    }
    variables |= settings.connection.variables() | {name: value for name, value in chosen.items() if value}
    with tempfile.TemporaryDirectory(prefix="envlag-") as scratch:
        Path(scratch, "uv.toml").write_text(config, encoding="utf-8")
        options = ["--config-file", "uv.toml", "--python", python, "--no-python-downloads", "--system-certs"]
        options += ["--color", "never", "--no-progress", *([] if settings.indexes else ["--no-index"])]
        return subprocess.run(
            [find_uv_bin(), *arguments, *options],
            cwd=scratch,
            env=variables,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
        )
