"""The machine that a run was measured on."""

from typing import Literal

from envlag.model.frozen import Frozen

RuntimeName = Literal["docker", "local"]


class Host(Frozen):
    format: Literal[1] = 1
    id: str
    """A digest of the machine's name and hardware. Samples with different ids are never pooled."""
    system: str
    kernel: str
    machine: str
    cpu: str
    cores: int
    memory: int
    """Bytes."""
    engine: str | None = None
    """Docker's version and storage driver."""
