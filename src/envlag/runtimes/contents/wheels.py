"""Unpacks a wheel as it will lie under a prefix."""

import warnings
import zipfile
from pathlib import Path

import installer
from installer.destinations import SchemeDictionaryDestination
from installer.exceptions import InstallerError
from installer.sources import WheelFile

from envlag.model.errors import BuildFailed


def unpack(wheel: Path, prefix: Path, python_minor: str) -> None:
    site = str(prefix / f"lib/python{python_minor}/site-packages")
    headers = prefix / f"include/python{python_minor}" / wheel.name.partition("-")[0]
    scripts = prefix / "bin"
    destination = SchemeDictionaryDestination(
        {
            "purelib": site,
            "platlib": site,
            "headers": str(headers),
            "scripts": str(scripts),
            "data": str(prefix),
        },
        interpreter="/PYTHON",
        script_kind="posix",
        overwrite_existing=True,
    )
    try:
        with warnings.catch_warnings(action="ignore"), WheelFile.open(wheel) as source:
            installer.install(source, destination, {"INSTALLER": b"envlag\n"})
    except (InstallerError, zipfile.BadZipFile, ValueError, KeyError, AssertionError) as error:
        raise BuildFailed(f"{wheel.name} is not a wheel that can be installed: {error}") from error
    # The same files serve every prefix, and a trial's PATH starts with its own.
    for script in filter(Path.is_file, scripts.glob("*")):
        if (text := script.read_bytes()).startswith(b"#!/PYTHON"):
            script.write_bytes(b"#!/usr/bin/env python" + text.removeprefix(b"#!/PYTHON"))
            script.chmod(0o755)
