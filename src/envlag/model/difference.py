"""A difference: one thing in which two environments differ."""

from typing import Literal

from envlag.model.frozen import Frozen

KindName = Literal[
    "package", "blas", "python", "cuda", "env", "limit", "param", "base", "system", "commit", "host"
]


class Difference(Frozen):
    kind: KindName
    name: str
    """Of the package, variable, limit or parameter; otherwise the kind."""
    before: str | None
    """On the baseline or fast side. None where it is absent or unset. Secrets are masked."""
    after: str | None
    """On the candidate or slow side."""

    @property
    def key(self) -> str:
        return self.kind if self.name == self.kind != "package" else f"{self.kind}:{self.name}"
