"""Has a commit's own modules imported, in place of whichever copy of the project is installed."""

from __future__ import annotations

import os
import sys
from importlib.machinery import ModuleSpec, PathFinder


def editable_homes(working: str, tree: str) -> list[str]:
    """The commit's folders in `tree` for those that this Python would import from the working tree."""
    places = list(filter(os.path.isabs, sys.path))
    for name, module in list(sys.modules.items()):
        if name.startswith("__editable__"):  # setuptools' finder, for a layout that a path cannot express
            places += [os.path.dirname(path) for path in getattr(module, "MAPPING", {}).values()]
    inside = (path for path in map(os.path.realpath, places) if f"{path}/".startswith(f"{working}/"))
    return list(filter(os.path.isdir, (tree + path[len(working) :] for path in inside)))


def put_first(copy: str, homes: list[str]) -> None:
    """`copy` is the trial's private folder, and `homes` are the folders in it that hold the modules."""
    standard = os.path.dirname(os.__file__)

    class Finder:
        @staticmethod
        def find_spec(name: str, path: object = None, target: object = None) -> ModuleSpec | None:
            found = None if path is not None else PathFinder.find_spec(name, homes)
            if not found or name in sys.builtin_module_names:
                return None
            # What lies beside the script comes first, as ever.
            near = [entry for entry in sys.path if f"{os.path.abspath(entry)}/".startswith(f"{copy}/")]
            beside = PathFinder.find_spec(name, near)
            found = beside if beside and beside.origin else found
            installed = PathFinder.find_spec(name, [entry for entry in sys.path if entry not in near])
            if not installed or (installed.origin and not found.origin):  # a folder of data, say
                return None if installed else found
            if (installed.origin or "").startswith((f"{standard}/{name}", f"{standard}/lib-dynload/")):
                return None
            if found.submodule_search_locations is not None:
                # Only the installed copy has what a build makes: extensions, or a file with the version.
                built = installed.submodule_search_locations or ()
                found.submodule_search_locations = [*found.submodule_search_locations, *built]
            return found

    sys.meta_path.insert(0, Finder)
