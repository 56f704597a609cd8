"""One of the two sides between which a search runs, with all that is known of it."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from envlag.differences.slots import Locked
from envlag.jobs.why.ranking import Evidence
from envlag.measure.session import Side
from envlag.model.environment import Environment
from envlag.model.stack import Piece, Stack
from envlag.model.survey import Survey
from envlag.runtimes import pieces
from envlag.runtimes.pieces import Copied
from envlag.runtimes.runtime import FAR, Place, Runtime
from envlag.runtimes.trials import Ready

_LAYOUT = re.compile(
    r"PATH|HOME|HOSTNAME|LANG|VIRTUAL_ENV|GPG_KEY|DEBIAN_FRONTEND|LD_LIBRARY_PATH|LD_PRELOAD"
    r"|PYTHON(PATH|HOME|NOUSERSITE|_\w*(VERSION|SHA256|URL))|(CONDA|MAMBA|NVIDIA|NV)_\w+"
)
"""Variables that describe where an image keeps things, and would break a copy."""
_RESOLVED = ("LD_LIBRARY_PATH", "LD_PRELOAD", "PYTHONPATH", "PYTHONHOME", "PATH")
"""A copy holds what these led to."""


def portable(variables: Mapping[str, str]) -> dict[str, str]:
    return {name: value for name, value in variables.items() if not _LAYOUT.fullmatch(name)}


@dataclass(frozen=True)
class Original:
    side: Side
    locked: Locked
    evidence: Evidence
    ready: Ready
    """Where its files are."""
    host: Runtime | None = None
    """Where it runs as a copy of them, if it does."""
    _copies: dict[str, Copied] = field(default_factory=dict)

    @property
    def name(self) -> str:
        return self.side.name

    @property
    def survey(self) -> Survey:
        return self.evidence.survey

    @property
    def variables(self) -> dict[str, str]:
        """Those that its image or its login sets, and that a copy can have too."""
        return portable(self.ready.place.variables)

    @property
    def is_far(self) -> bool:
        return (self.host or self.ready.runtime).name == FAR

    @cached_property
    def stack(self) -> Stack:
        """Raises BuildFailed."""
        return pieces.stack_of(self.ready, self.evidence.profile)

    def copy_of(self, piece: Piece) -> Copied:
        if (key := piece.model_dump_json()) not in self._copies:
            self._copies[key] = pieces.copied(self.ready, piece)
        return self._copies[key]

    def moved_to(self, host: Runtime, side: Side) -> "Original":
        environment = self.locked.environment
        variables = self.variables | environment.env
        environment = environment.but(env={name: v for name, v in variables.items() if name not in _RESOLVED})
        return replace(self, side=side, locked=replace(self.locked, environment=environment), host=host)

    def launchable(self, environment: Environment, swapped: Sequence[tuple[Copied, Piece]] = ()) -> Ready:
        """Under these settings, with pieces of the other side, each in place of the piece of its own."""
        copies, gone = [copy for copy, _ in swapped], {name for _, own in swapped for name in own.preloaded}
        runtime, place, sites = self.ready.runtime, self.ready.place, self.stack.sites
        held = [
            each.file if self.host else each.path
            for each in self.stack.libraries
            if each.is_preloaded and each.file not in gone
        ]
        preloaded = [*(name for copy in copies for name in copy.piece.preloaded), *held]
        if self.host:
            runtime, place, sites = self.host, Place("", "", None, ours=False), ()
            copies.append(self.copy_of(self.stack.whole))
            environment = environment.but(existing=None, base=None, apt=())
        elif gone and self.stack.has_preload_file:
            empty = {str(copies[0].folder / "empty"): "/etc/ld.so.preload"}
            environment = environment.but(mounts=environment.mounts | empty)
        ready = Ready(runtime, place, environment, is_mix=True)
        is_set = bool(gone or any(copy.piece.preloaded for copy in copies))
        return pieces.using(ready, copies, sites, preloaded if is_set else None) if copies else ready
