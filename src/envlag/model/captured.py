"""What a capture records beside the environment: the machine that it was taken on."""

from envlag.model.frozen import Frozen


class CapturedHost(Frozen):
    """Only a record. It changes no lock and no trial, and cannot be put in a mix."""

    system: str | None = None
    """The operating system and its release."""
    kernel: str | None = None
    machine: str | None = None
    cpu: str | None = None
    features: tuple[str, ...] = ()
    """The CPU's vector instruction sets."""
    emulated: bool = False
    cores: int | None = None
    """All that the machine has. A pinning and a quota are in the environment's limits."""
    memory: int | None = None
    """Bytes."""
    shm: int | None = None
    """Bytes of /dev/shm."""
    gpus: tuple[str, ...] = ()
    driver: str | None = None
    driver_cuda: str | None = None
    """The newest CUDA that the driver supports."""
    blas: str | None = None
    """What numpy called, with its version."""
    blas_kernel: str | None = None
    python_build: str | None = None
    """`debug`, `unoptimised` or `no-pgo`, where it was any of them."""
    preloaded: tuple[str, ...] = ()
    """The file names of the libraries that every process is given."""
    left_out: tuple[str, ...] = ()
    """What the original had and the file cannot rebuild."""
