"""The files of a package that came from no index: their hash, and a wheel of them.

They are taken as they are imported. The folder that it was installed from may have changed or gone since.
"""

from __future__ import annotations

import csv
import glob
import hashlib
import json
import os
import re
import shutil
import sys
import zipfile
from importlib.util import find_spec
from typing import Iterator
from urllib.parse import unquote, urlsplit

from .text import read

_LARGEST_HASHED = 32 * 1024**2


def main(folder: str, stem: str, target: str) -> None:
    __import__("envlag_trial").fact("tag", LocalPackage(folder).pack(stem, target))


def describe(folder: str) -> dict[str, object]:
    """More keys for its survey. None where its files cannot be found."""
    try:
        package = LocalPackage(folder)
        return package.facts() if package.files else {}
    except Exception:  # an editable package's own finder may raise anything
        return {}


class LocalPackage:
    def __init__(self, folder: str) -> None:
        """`folder` holds its metadata."""
        self.folder, self.site = folder, os.path.dirname(folder)
        self.record = [os.path.normpath(row[0]) for row in csv.reader(self._lines("RECORD")) if row]
        origin = json.loads(read(f"{folder}/direct_url.json") or "{}")
        is_editable = origin.get("dir_info", {}).get("editable")
        self.editable = unquote(urlsplit(origin["url"]).path) if is_editable else "" if origin else self.site
        self.files = dict(self._from_source() if self.editable else self._from_record())
        """Path in site-packages -> path here."""

    def facts(self) -> dict[str, object]:
        content = hashlib.sha256()
        for name, path in sorted(self.files.items()):
            with open(path, "rb") as file:
                data = file.read(_LARGEST_HASHED)
            content.update(os.fsencode(f"{name} {os.path.getsize(path)} ") + data)
        tops = sorted({name.split("/")[0] for name in self.files})
        return {
            "content": content.hexdigest(),
            "editable": self.editable,
            "tops": tops,
            "folder": self.folder,
        }

    def pack(self, stem: str, target: str) -> str:
        """Returns the wheel's tag."""
        is_compiled = any(name.endswith(".so") for name in self.files)
        tag = "{}-none-any".format("cp{}{}".format(*sys.version_info) if is_compiled else "py3")
        texts = {
            "METADATA": read(f"{self.folder}/METADATA") or read(f"{self.folder}/PKG-INFO"),
            "WHEEL": f"Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: {tag}\n",
            "entry_points.txt": read(f"{self.folder}/entry_points.txt"),
            "RECORD": "",
        }
        with zipfile.ZipFile(target, "w") as wheel:
            for name, path in sorted(self.files.items()):
                with open(path, "rb") as file, wheel.open(_entry(name, path), "w", force_zip64=True) as copy:
                    shutil.copyfileobj(file, copy)
            for path in self._paths(name for name in self.record if re.match(r"(\.\./)+bin/[^/]+$", name)):
                with open(path, "rb") as file:
                    script = re.sub(rb"\A#!.*python.*", b"#!python", file.read())
                # An installer writes those of the entry points itself.
                if not re.search(f"(?m)^{re.escape(os.path.basename(path))} *=", texts["entry_points.txt"]):
                    wheel.writestr(_entry(f"{stem}.data/scripts/{os.path.basename(path)}", path), script)
            for name, text in texts.items():
                wheel.writestr(zipfile.ZipInfo(f"{stem}.dist-info/{name}"), text)
        return tag

    def _lines(self, name: str) -> list[str]:
        return read(os.path.join(self.folder, name)).splitlines()

    def _paths(self, names: Iterator[str]) -> Iterator[str]:
        return filter(os.path.isfile, (os.path.join(self.site, name) for name in names))

    def _from_record(self) -> Iterator[tuple[str, str]]:
        own = (name for name in self.record if not re.match(r"\.\./|/|[^/]+-info/|.*__pycache__/", name))
        return ((os.path.relpath(path, self.site), path) for path in self._paths(own))

    def _from_source(self) -> Iterator[tuple[str, str]]:
        """A backend either adds a folder to the path, or finds the packages by a hook of its own."""
        tops = set(self._lines("top_level.txt"))
        for file in self._paths(name for name in self.record if name.endswith(".pth") and not tops):
            for entry in filter(os.path.isdir, read(file).splitlines()):
                for pattern in ("*.py", "*.so", "*/*.py", "*/*/__init__.py"):
                    found = glob.glob(os.path.join(glob.escape(entry), pattern))
                    tops |= {re.split("[/.]", os.path.relpath(path, entry))[0] for path in found}
        # Some hooks leave no list, and some put what they compiled among the installed files.
        yield from (each for each in self._from_record() if "/" in each[0])
        for top in tops or {os.path.basename(self.folder).split("-")[0].lower()}:
            spec = find_spec(top) if top.isidentifier() and top not in sys.modules else None
            if spec and spec.submodule_search_locations is None and spec.has_location and spec.origin:
                yield os.path.basename(spec.origin), spec.origin
            for place in (spec and spec.submodule_search_locations) or ():
                # The other parts of a namespace are other packages'.
                if not os.path.dirname(place).endswith("-packages"):
                    yield from _under(top, place)


def _under(top: str, place: str) -> Iterator[tuple[str, str]]:
    for parent, folders, names in os.walk(place):
        folders[:] = [name for name in folders if name != "__pycache__" and not name.startswith(".")]
        for path in filter(os.path.isfile, (os.path.join(parent, name) for name in names)):
            yield f"{top}/{os.path.relpath(path, place)}", path


def _entry(name: str, path: str) -> zipfile.ZipInfo:
    """With no date, so that the same files give the same wheel."""
    entry = zipfile.ZipInfo(name)
    entry.external_attr = (0o100755 if os.stat(path).st_mode & 0o100 else 0o100644) << 16
    return entry
