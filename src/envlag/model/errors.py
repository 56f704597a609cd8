"""The ways a command can fail that are not bugs. Each carries its exit code."""


class EnvlagError(Exception):
    """Says what happened and, in `fix`, what to do next."""

    exit_code = 1
    resume = ""
    """The task and flags that continue the run which it ended."""

    def __init__(self, what: str, fix: str = "") -> None:
        super().__init__(what, fix)
        self.what = what
        self.fix = fix

    def __str__(self) -> str:
        return f"{self.what}\n{self.fix}" if self.fix else self.what


class BadInput(EnvlagError):
    """A file or a flag is wrong. For a file, `what` starts with `FILE:LINE: `."""

    exit_code = 2


class Unsolvable(BadInput):
    """No set of packages satisfies an environment."""


class CannotRunHere(BadInput):
    """The environment is valid, but this host or runtime lacks something that it needs."""


class BuildFailed(EnvlagError):
    """A download, a build or the check after it failed."""

    exit_code = 3


class BaseMissing(BuildFailed):
    """The engine lacks a base image, and cannot pull it."""


class HostFault(EnvlagError):
    """No fault of the lock or the trial that met it, so it is never stored as one."""

    exit_code = 3


class EngineLost(HostFault):
    """A container engine is absent, or stopped answering."""


class DiskFull(HostFault):
    """One of the host's disks, or the engine's, has no room left."""


class OutOfBudget(Exception):
    """No more trials: the budget is spent, or the user has interrupted. The job answers with what it has."""
