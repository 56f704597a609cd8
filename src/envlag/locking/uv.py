"""Runs uv with the user's indexes and certificates and none of their other settings; reads its messages."""

import os
import re
import subprocess
import sys
from collections.abc import Callable, Mapping, Sequence
from datetime import date
from pathlib import Path

from packaging.specifiers import SpecifierSet

from envlag.locking.addresses import without_secrets
from envlag.locking.downloads import NETWORK_FIX
from envlag.locking.index_settings import BEST_MATCH, IndexSettings
from envlag.locking.wheels import Target
from envlag.model.errors import BadInput, BuildFailed, EnvlagError, Unsolvable
from envlag.store import cache, temporaries

# A build backend may run on another Python than ours, which our paths would break.
_DROPPED = ("UV_", "PYTHONPATH", "PYTHONHOME")
_KEPT = ("UV_HTTP_", "UV_CONCURRENT_", "UV_KEYRING_", "UV_OFFLINE")
NO_EXTRA = re.compile(r"The package `([\w.-]+) @ \S+` does not have an extra")
INVALID_METADATA = re.compile(r"`([\w.-]+)==([^`]+)` has invalid metadata")
NOT_FOUND = re.compile(r"([\w.-]+) was not found in the package registry")
UNDATED = re.compile(r"([\w.-]+?)-\d\S* is missing an upload date")
UNBUILT = re.compile(r"Failed to (?:download and )?build `([\w.-]+)==([^`]+)`")
_NEEDS_WHEELS = re.compile(r"Wheels are required for `([\w.-]+)`")
_RANGE = r"(?:\[[\w,-]*\])?(?:\{[^}]*\})?((?:[<>=!~]=?=?\d(?:[\w!+]|\.[\w*])*,?)*)(?![\w-])"
_BUILD_FAULT = re.compile(r"Failed to (?:download and )?build|build backend returned an error")
_NETWORK_FAULT = re.compile(
    "Failed to fetch|error sending request|HTTP status|valid authentication|network was disabled"
)


def run(
    arguments: Sequence[str],
    settings: IndexSettings,
    *,
    python: str = sys.executable,
    config: str = "",
    extra_variables: Mapping[str, str] = {},
    stop: Callable[[str], object] = lambda line: False,
) -> subprocess.CompletedProcess[str]:
    """Ends uv, as a failure, at the first line of its messages for which `stop` is true."""
    variables = {k: v for k, v in os.environ.items() if not k.startswith(_DROPPED) or k.startswith(_KEPT)}
    # Addresses go in variables because anyone on the host can read a command line, passwords included.
    chosen = {
        "UV_INDEX": " ".join(settings.indexes[:-1]),
        "UV_DEFAULT_INDEX": "".join(settings.indexes[-1:]),
        "UV_FIND_LINKS": ",".join(settings.find_links),
        "UV_INDEX_STRATEGY": settings.strategy or BEST_MATCH,
        "UV_INSECURE_HOST": " ".join(settings.connection.trusted_hosts),
        "UV_CACHE_DIR": str(cache.folder("uv")),
        "UV_NO_WRAP": "1",
        "RUST_LOG": "uv_resolver=warn",
        **extra_variables,
    }
    variables |= settings.connection.variables() | {name: value for name, value in chosen.items() if value}
    with temporaries.folder() as scratch:
        Path(scratch, "uv.toml").write_text(config, encoding="utf-8")
        options = ["--config-file", "uv.toml", "--python", python, "--no-python-downloads", "--system-certs"]
        options += ["--color", "never", "--no-progress", *([] if settings.indexes else ["--no-index"])]
        from uv import find_uv_bin  # here, since `python:` sides run without it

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


def is_build_fault(output: str) -> bool:
    return bool(_BUILD_FAULT.search(output)) and not _NETWORK_FAULT.search(output)


def source_only(output: str) -> list[tuple[str, SpecifierSet]]:
    """The releases that `--no-build` barred: for each project, every range that the message asks of it."""
    found = []
    for name in _NEEDS_WHEELS.findall(output):
        asked = re.findall(rf"(?:depends? on|requires?|and) {re.escape(name)}{_RANGE}", output)
        found += [(name, SpecifierSet(text)) for text in dict.fromkeys(asked or [""])]
    return found


def demanded(output: str) -> set[str]:
    """The projects of which, in a conflict, another demands certain versions."""
    clauses = re.findall(r"depends? on (?:one of:\s+)?([\w.-]+)\S*(?: and ([\w.-]+))?", output)
    return (
        {name.rstrip(".") for clause in clauses for name in clause if name}
        if "No solution" in output
        else set()
    )


def failure(output: str, target: Target, as_of: date | None, fixed: Mapping[str, str]) -> EnvlagError:
    text = _summary(output)
    if _NETWORK_FAULT.search(text):
        return BuildFailed(f"Cannot resolve the pip requirements: {text}", NETWORK_FIX)
    if _BUILD_FAULT.search(text):
        return BuildFailed(
            f"Cannot read what a source-only package requires: {text}",
            "Choose a version or a Python that has a wheel, set `as_of` to the package's time, "
            "or move it to `conda`.",
        )
    if "No solution found" not in text:
        return BadInput(f"Cannot resolve the pip requirements: {text}", "Correct `pip` or `indexes`.")
    named = [f"{name} {version}" for name, version in fixed.items() if re.search(rf"\b{name}\b", text)]
    text = re.sub(r"^No solution found[^\n]*\n\s*(cause: )?", "", text)
    text += f"\nFixed by conda: {', '.join(named)}." if named else ""
    when = f" as of {as_of}" if as_of else ""
    return Unsolvable(
        f"No pip packages fit Python {target.python} on {target.platform}{when}:\n{text}",
        f"Check the names, loosen a version, or change `python`{' or `as_of`' if as_of else ''}.",
    )


def _summary(output: str) -> str:
    lines = [line for line in without_secrets(output).strip().splitlines() if line.strip()]
    first = next((number for number, line in enumerate(lines) if line.startswith("error")), 0)
    undated = [line for line in lines[:first] if "missing an upload date" in line][:1]
    lines = lines[first:] if len(lines) - first < 30 else [*lines[first : first + 6], "...", *lines[-20:]]
    return "\n".join([*lines, *undated]).removeprefix("error: ")
