"""Installed with a side's project, to have that imported before a copy of it in the working folder."""

from __future__ import annotations

import os
import sys
from importlib.machinery import ModuleSpec, PathFinder


def put_first(tops: list[str]) -> None:
    class Finder:
        @staticmethod
        def find_spec(name: str, path: object = None, target: object = None) -> ModuleSpec | None:
            site = os.path.dirname(__file__)
            found = PathFinder.find_spec(name, [site]) if name in tops else None
            if found and not found.origin:  # a namespace package, which has parts all along the path
                parts = (os.path.join(entry, name) for entry in dict.fromkeys([site, *sys.path]))
                found.submodule_search_locations = list(filter(os.path.isdir, parts))
            return found

    sys.meta_path.insert(sys.meta_path.index(PathFinder), Finder)
    # pytest refuses a test that lies inside a package and is imported from another copy of it.
    os.environ.setdefault("PY_IGNORE_IMPORTMISMATCH", "1")
