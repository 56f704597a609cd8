"""A difference: one thing in which two environments differ."""

from typing import Literal

from envlag.model.frozen import Frozen

KindName = Literal["package", "blas", "python", "cuda", "env", "limit", "param", "base"]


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

    def __str__(self) -> str:
        absent = "absent" if self.kind == "package" else "unset"
        label = {"blas": "BLAS", "python": "Python", "cuda": "CUDA"}.get(self.key, self.name)
        prefix = {"limit": "limit ", "param": "parameter "}.get(self.kind, "")
        before, after = (absent if side is None else side or '""' for side in (self.before, self.after))
        return f"{prefix}{label} {before} -> {after}"
