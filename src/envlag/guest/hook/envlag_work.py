"""Notes, in the script's main process, where it leaves and which of its imports fail.

It imports nothing that Python has not loaded already, and is on no stack while the script runs.
"""

from __future__ import annotations

import _thread
import atexit
import builtins
import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Callable

UNKNOWN = "?"
# Their numbers change with Python's version.
_RETURNS = {function.__code__.co_code[-2] for function in (lambda: None, lambda it: it)}
_IMPORTERS = ("importlib", "_frozen_importlib", "sitecustomize", __name__)


class _Announced:
    """Stands for a function. The notice comes as the call is looked up, so it adds nothing to a traceback."""

    def __init__(self, module: Any, name: str, notice: Callable[[], None]) -> None:
        self.__wrapped__, self._notice = getattr(module, name), notice
        self.__module__, self.__doc__ = module.__name__, self.__wrapped__.__doc__
        self.__name__ = self.__qualname__ = name
        setattr(module, name, self)

    @property
    def __call__(self) -> Any:
        self._notice()
        return self.__wrapped__

    def __repr__(self) -> str:
        return repr(self.__wrapped__)

    def __reduce__(self) -> str:
        return self.__name__


class _Finder:
    def __init__(self, notice: Callable[[str], None]) -> None:
        self._notice = notice

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> None:
        if path is None:
            self._notice(name)


class Work:
    def __init__(self, file: str) -> None:
        """`file` gets the place of the exit and then the missing modules, each ended by NUL."""
        self._file, self._folder = file, os.path.join(os.getcwd(), "")
        self._pid, self._thread = os.getpid(), _thread.get_ident()
        self._main: Any = None
        self._exit: tuple[str, int] | None = None
        self._tried: set[str] = set()
        self._missed: set[str] = set()

    def watch(self) -> None:
        for module, name in ((sys, "exit"), (builtins, "exit"), (builtins, "quit")):
            _Announced(module, name, self._exiting)
        _Announced(os, "_exit", lambda: self._finish(self._innermost(sys._getframe())))
        sys.meta_path.insert(0, _Finder(self._trying))
        sys.meta_path.append(_Finder(self._missing))
        atexit.register(self._ended)
        self._await_main()

    def _await_main(self) -> None:
        if sys.getprofile() is None:
            sys.setprofile(self._keep_main)

    def _keep_main(self, frame: Any, event: str, argument: object) -> None:
        """Nothing announces `raise SystemExit`, but the script's frame remembers where it stopped."""
        if frame.f_globals.get("__name__") == "__main__":
            sys.setprofile(None)
            self._main = frame
        elif frame.f_code.co_name == "_run_module_as_main":
            # `-m` imports the module's packages first, which must not be slowed.
            sys.setprofile(None)
            runpy: Any = sys.modules["runpy"]
            runpy.exec = exec
            _Announced(runpy, "exec", self._await_module)

    def _await_module(self) -> None:
        delattr(sys.modules["runpy"], "exec")
        self._await_main()

    def _place(self, frame: Any) -> str:
        """Empty outside the user's own files."""
        path = os.path.normpath(os.path.join(self._folder, frame.f_code.co_filename))
        name = path[len(self._folder) :]
        is_own = path.startswith(self._folder) and "-packages/" not in name and os.path.isfile(path)
        return f"{name}:{frame.f_lineno}" if is_own else ""

    def _innermost(self, frame: Any) -> str:
        while frame and not self._place(frame):
            frame = frame.f_back
        return self._place(frame) if frame else ""

    def _exiting(self) -> None:
        place = self._innermost(sys._getframe())
        if place and self._main and _thread.get_ident() == self._thread:  # elsewhere it ends only its thread
            self._exit = place, self._main.f_lasti

    def _ended(self) -> None:
        main, self._main = self._main, None
        if _has_raised(main):
            self._write("", set(), ".raised")  # a shell may hide its exit code
        if main is None:
            return self._finish(UNKNOWN)
        code, last = main.f_code.co_code, main.f_lasti
        if code[last] in _RETURNS:
            return self._finish("")
        # An exit that the script caught is not the one that it left by.
        if self._exit and (self._exit[1] == last or _only_passes_on(code[last], code[last + 1])):
            return self._finish(self._exit[0])
        return self._finish(self._place(main))

    def _asker(self) -> tuple[bool, bool]:
        """Whether one of the user's files asks for a module, and whether it means to load it."""
        frame: Any = sys._getframe()
        loads = False
        while frame and str(frame.f_globals.get("__name__")).startswith(_IMPORTERS):
            loads, frame = loads or frame.f_code.co_name == "_find_and_load", frame.f_back
        return bool(frame and self._place(frame)), loads

    def _trying(self, name: str) -> None:
        """A module that is found may still fail to load."""
        if all(self._asker()):
            self._tried.add(name)

    def _missing(self, name: str) -> None:
        if name not in self._missed and self._asker()[0]:
            self._missed.add(name)
            self._write(UNKNOWN, self._missed)  # now, since envlag may end the script

    def _finish(self, place: str) -> None:
        self._write(place, {name for name in self._tried | self._missed if sys.modules.get(name) is None})

    def _write(self, place: str, missing: set[str], suffix: str = "") -> None:
        if os.getpid() != self._pid:
            return
        try:
            descriptor = os.open(self._file + suffix, os.O_WRONLY | os.O_CREAT | os.O_TRUNC)
            try:
                os.write(descriptor, "\0".join([place, *sorted(missing), ""]).encode(errors="replace"))
            finally:
                os.close(descriptor)
        except OSError:
            pass


def _has_raised(main: Any) -> bool:
    """pytest and IPython also leave an error in `sys`, but one that never reached the script's frame."""
    trace = getattr(sys, "last_traceback", None)
    while trace and trace.tb_frame is not main:
        trace = trace.tb_next
    return hasattr(sys, "last_value") and (main is None or trace is not None)


def _only_passes_on(operation: int, argument: int) -> bool:
    """As the end of a `finally` or a bare `raise` does."""
    from opcode import opname

    name = opname[operation]
    return name in ("RERAISE", "END_FINALLY") or (name == "RAISE_VARARGS" and not argument)
