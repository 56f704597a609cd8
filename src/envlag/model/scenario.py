"""A scenario: the code that is timed, and how its cost is read."""

import re
from itertools import takewhile
from pathlib import Path

from pydantic import Field, JsonValue

from envlag.model.advice import Searchable
from envlag.model.frozen import Frozen


class Scenario(Frozen):
    name: str
    description: str = ""
    folder: Path
    """Absolute. A trial starts in a private copy of it, unless there is a `working_folder`."""
    working_folder: Path | None = None
    """The folder above `folder` from which the script was named."""
    script: str | None = None
    """A .py file or a notebook, relative to `folder`. Exactly one of it, `module` and `command` is set."""
    module: str | None = None
    command: tuple[str, ...] = ()
    """A program and its arguments, after any `NAME=VALUE` words. `args` follow them."""
    args: tuple[str, ...] = ()
    params: dict[str, JsonValue] = {}
    """Defaults, which an environment's `params` override."""
    vary: dict[str, Searchable] = {}
    """The parameters that `advise` may search."""
    needs: tuple[str, ...] = ()
    """Normalised names of Python packages that an environment must hold."""
    phases: bool = False
    """The script reports its phases and warms itself up, so it needs no warm-up launch."""
    same_work: bool = False
    """Every side does the same work, however it ends and whatever it prints."""
    cost: str | None = None
    """A pattern for a number in the output, lower being better."""
    rate: str | None = None
    """The same, higher being better."""
    mark: str | None = None
    """A pattern for a line that ends one unit of work, where the sides can take turns."""
    until: str | None = None
    """A pattern. The script is ended at the `count`th line that matches."""
    count: int = 1
    duration: float | None = None
    """Seconds after which the script is ended. Written `for`."""
    deadline: float | None = None
    """Seconds after which a trial has timed out."""
    imports: tuple[str, ...] = Field(default=(), exclude=True)
    """At a commit: the folders under `root` whose modules are imported before any installed ones."""
    checkout: tuple[str, str] | None = Field(default=None, exclude=True)
    """At a commit: the working tree, and the folder under `root` that stands for it."""

    @property
    def root(self) -> Path:
        """All that a trial is given of the user's files."""
        return self.working_folder or self.folder

    @property
    def notebook(self) -> Path | None:
        return self.folder / self.script if self.script and self.script.lower().endswith(".ipynb") else None

    @property
    def words(self) -> tuple[str, ...]:
        """All that the user typed for it, which may hold secrets and `{NAME}` slots."""
        return (*self.command, *self.args)

    @property
    def assignments(self) -> tuple[str, ...]:
        """The `NAME=VALUE` words that its command begins with."""
        return tuple(takewhile(re.compile(r"[A-Za-z_]\w*=").match, self.command))
