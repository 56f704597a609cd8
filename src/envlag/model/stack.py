"""A stack: the files that a scenario's software is made of on one side, and pieces that are taken from it."""

import re
from collections.abc import Iterable
from typing import Literal

from envlag.model.frozen import Frozen

_C_LIBRARY = re.compile(
    r"(ld(-linux\S*|64|-musl\S*|-[\d.]+)|lib(c|m|mvec|dl|rt|pthread|util|resolv|nss_\w+)(-[\d.]+)?)\.so.*"
)


class Library(Frozen):
    """Or a program. It is no part of Python or of a module."""

    path: str
    names: tuple[str, ...]
    """All by which it is found."""
    needs: tuple[str, ...] = ()
    package: str | None = None
    """The system's package that holds it."""
    content: str = ""
    """A hash, where no package holds it."""
    is_preloaded: bool = False
    is_condas: bool = False

    @property
    def file(self) -> str:
        return self.path.rpartition("/")[2]

    @property
    def is_program(self) -> bool:
        return ".so" not in self.file

    @property
    def is_c_library(self) -> bool:
        """It works only with the dynamic linker that came with it."""
        return bool(_C_LIBRARY.fullmatch(self.file))


class Module(Frozen):
    paths: tuple[str, ...]
    """Itself, the libraries that its wheel brought, and its metadata."""
    content: str
    needs: tuple[str, ...] = ()
    is_compiled: bool = False
    package: str | None = None


class Interpreter(Frozen):
    program: str
    files: dict[str, str]
    """Where each goes in a piece -> where it is."""
    needs: tuple[str, ...] = ()
    content: str
    build: str | None = None
    """As `CapturedHost.python_build`."""


class Piece(Frozen):
    """Some of a stack, laid out so that a launch anywhere can use it in place of what is there."""

    files: dict[str, str] = {}
    """Under `python`, `site`, `lib` and `bin` -> where it is on its side."""
    links: dict[str, str] = {}
    """Another name -> a file beside it."""
    absent: tuple[str, ...] = ()
    """What its side lacks: libraries under `lib`, and modules under `site`."""
    preloaded: tuple[str, ...] = ()
    over: dict[str, str] = {}
    """A path in the launch -> the file that is mounted over it."""

    def __or__(self, other: "Piece") -> "Piece":
        return Piece(
            files=self.files | other.files,
            links=self.links | other.links,
            absent=self.absent + other.absent,
            preloaded=self.preloaded + other.preloaded,
            over=self.over | other.over,
        )


class Stack(Frozen):
    libraries: tuple[Library, ...] = ()
    modules: dict[str, Module] = {}
    """The top-level ones that were imported, but for Python's own and the scenario's."""
    python: Interpreter
    sites: tuple[str, ...] = ()
    scripts: tuple[str, ...] = ()
    """The commands that its packages installed."""
    manager: Literal["apt", "dnf"] | None = None
    installed: dict[str, str] = {}
    """Every system package -> its version."""
    has_preload_file: bool = False

    def needed(self, names: Iterable[str], there: Iterable[str] = ()) -> list[Library]:
        """The libraries of these names and all that they need, but for names that are `there` already."""
        waiting, seen, found = list(names), set(there), []
        for name in waiting:
            for library in self.libraries if name not in seen else ():
                if name in library.names and not library.is_c_library and library not in found:
                    found.append(library)
                    waiting += library.needs
        return found

    def piece(
        self, libraries: Iterable[Library] = (), modules: Iterable[str] = (), python: bool = False
    ) -> Piece:
        held = {each: "bin" if each.is_program else "lib" for each in libraries}
        files = {f"{folder}/{each.file}": each.path for each, folder in held.items()}
        paths = (path for name in modules for path in self.modules[name].paths)
        files |= {f"site/{path.rpartition('/')[2]}": path for path in paths}
        if python:
            files |= self.python.files | {f"bin/{path.rpartition('/')[2]}": path for path in self.scripts}
        return Piece(
            files=files,
            links={
                f"{at}/{name}": each.file
                for each, at in held.items()
                for name in each.names
                if name != each.file
            },
            preloaded=[each.file for each in held if each.is_preloaded],
        )

    @property
    def whole(self) -> Piece:
        """All but the C library, which stays its host's."""
        return self.piece(
            (each for each in self.libraries if not each.is_c_library), self.modules, python=True
        )
