"""Notes what numpy is bound to as each process imports it. Everything else loads only when needed."""

from __future__ import annotations

import os
import sys

TYPE_CHECKING = False  # importing `typing` would add to every process's start-up
if TYPE_CHECKING:
    from typing import Any

_HERE = os.path.dirname(os.path.abspath(__file__))


def _part(name: str) -> Any:
    return __import__("envlag_trial." + name, fromlist=["*"])


class _OwnTrial:
    """This folder ends up last on the path, and the environment may hold an envlag of any version."""

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        if name != "envlag_trial":
            return None
        from importlib.machinery import PathFinder

        return PathFinder.find_spec(name, [_HERE])


class _AfterNumpy:
    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        if name != "numpy":
            return None
        others = [finder for finder in sys.meta_path if finder is not self and hasattr(finder, "find_spec")]
        spec: Any = next(filter(None, (finder.find_spec(name, path, target) for finder in others)), None)
        # A loader that serves many modules, such as a zip file's, is left alone.
        if spec is None or getattr(spec.loader, "name", None) != name:
            return spec
        execute = spec.loader.exec_module

        def execute_and_note(module: Any) -> None:
            execute(module)
            _part("process").note_numpy()

        spec.loader.exec_module = execute_and_note
        return spec


def _run_the_hidden_one() -> None:
    """The environment may have a `sitecustomize` of its own, which this one shadows."""
    path, ours = list(sys.path), sys.modules.pop("sitecustomize")
    sys.path[:] = [entry for entry in path if os.path.abspath(entry) != _HERE]
    try:
        __import__("sitecustomize")
    except ImportError as error:
        if error.name != "sitecustomize":
            raise
    finally:
        sys.modules.setdefault("sitecustomize", ours)
        sys.path.append(_HERE)


def _is_main() -> bool:
    """Whether envlag started this Python, a command did with no other Python between, or it is rank 0."""
    listing = os.environ.pop("ENVLAG_PYTHONS", None)
    if os.environ.get("LOCAL_RANK") == "0":  # as torchrun and its like number their workers
        listing = os.environ.pop("ENVLAG_RANKS", None) or listing
    if listing:
        import time

        fields = [str(time.time()), str(os.getpid()), sys.executable, "".join(getattr(sys, "argv", [])[:1])]
        try:
            with open(listing, "ab", buffering=0) as file:
                file.write(os.fsencode("\0".join([*fields, "\n"])))
        except OSError:  # as another user
            return False
    return bool(listing) or os.environ.get("ENVLAG_SUPERVISOR") == str(os.getppid())


if __name__ == "sitecustomize":
    sys.meta_path.insert(0, _OwnTrial())
    for _site in filter(None, os.environ.get("ENVLAG_SITES", "").split(os.pathsep)):
        __import__("site").addsitedir(_site)  # another side's Python, with this one's packages
    _run_the_hidden_one()
    if os.environ.get("ENVLAG_IMPORTS"):
        _copy, _working, _tree, *_homes = os.environ["ENVLAG_IMPORTS"].split("\n")
        _commit = __import__("envlag_commit")
        _commit.put_first(_copy, [*_homes, *_commit.editable_homes(_working, _tree)])
    sys.meta_path.insert(0, _AfterNumpy())
    work = __import__("envlag_work") if _is_main() else None
    if os.environ.get("ENVLAG_EVIDENCE"):
        _part("evidence").watch()
    if work:
        work.Work(f"{os.environ['ENVLAG_CHANNEL']}.{os.getpid()}").watch()
