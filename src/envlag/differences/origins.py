"""The kinds of difference that lie outside an environment: the code's commit, and the host."""

from collections.abc import Iterator

from envlag.differences.kind import Change, Fix, Kind, Undo
from envlag.differences.slots import Locked
from envlag.model.lock import PypiPackage


class Commit(Kind):
    name, prior, absent = "commit", 1.5, "the working tree"

    def claims(self, before: Locked, after: Locked) -> frozenset[str]:
        """The project itself, as it is installed."""
        held = (each for side in (before, after) for each in side.slots.items())
        own = (slot for slot, package in held if isinstance(package, PypiPackage) and package.goes_first)
        return frozenset(own if before.commit != after.commit else ())

    def list(self, before: Locked, after: Locked, claimed: frozenset[str]) -> Iterator[Change]:
        if before.commit != after.commit:
            yield self.change("commit", before.commit, after.commit, self.claims(before, after))

    def spelled(self, value: str | None) -> str:
        return value[:7] if value else self.absent

    def setting(self, name: str, value: str | None) -> str:
        return f"the code of {self.spelled(value)}"

    def commands(self, change: Change, fix: Fix) -> Iterator[Undo]:
        commits = " ".join(commit[:12] for commit in (fix.fast.commit, fix.slow.commit) if commit)
        yield Undo(f"git diff {commits}  # given two commits, `why` finds the first slow one")


class Host(Kind):
    """No mix holds it: each side's software is run on the other's host."""

    name, prior = "host", 0.0

    def list(self, before: Locked, after: Locked, claimed: frozenset[str]) -> Iterator[Change]:
        return iter(())

    def commands(self, change: Change, fix: Fix) -> Iterator[Undo]:
        return iter(())
