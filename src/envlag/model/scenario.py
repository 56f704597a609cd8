"""A scenario: the code that is timed, and how its cost is read."""

from pathlib import Path

from pydantic import JsonValue

from envlag.model.advice import Searchable
from envlag.model.frozen import Frozen


class Scenario(Frozen):
    name: str
    description: str = ""
    folder: Path
    """Absolute. A trial starts in a private copy of it."""
    script: str | None = None
    """Relative to `folder`. Exactly one of `script` and `module` is set."""
    module: str | None = None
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
