"""The machine that a run was measured on."""

from typing import Literal

from envlag.model.frozen import Frozen

RuntimeName = str
"""A key of the table in `runtimes/choice.py`."""


class Gpu(Frozen):
    name: str
    uuid: str
    memory: int | None = None
    """Bytes."""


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
    """The container engine's version and storage driver."""
    gpus: tuple[Gpu, ...] = ()
    """In the order in which cells get them."""
    driver: str | None = None
    """NVIDIA's. It is no part of `id`, so a host keeps its history across an upgrade."""
