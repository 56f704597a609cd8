"""An environment: all but the code and the hardware."""

from datetime import date
from typing import Literal

from pydantic import Field, JsonValue

from envlag.model.captured import CapturedHost
from envlag.model.frozen import Frozen
from envlag.model.pasted import PROJECT_FORM, Pasted

Blas = Literal["pip", "openblas", "mkl", "blis", "netlib", "none", "accelerate"]
CONDA_BLAS: tuple[Blas, ...] = ("openblas", "mkl", "blis", "netlib", "accelerate")
CAPTURE_FORM = "capture"
FROM_HOST = "(from the host)"
"""Shown in place of the value of a variable in `pass_env`."""


class Limits(Frozen):
    cpus: float | None = Field(default=None, ge=0.01, allow_inf_nan=False)
    """A quota of CPU time. The trial still sees every core."""
    cores: int | None = Field(default=None, ge=1)
    """How many cores the trial is pinned to."""
    memory: int | None = Field(default=None, gt=0)
    """Bytes."""
    shm: int | None = Field(default=None, gt=0)
    """Bytes of /dev/shm."""
    gpus: int = Field(default=0, ge=0)


class Existing(Frozen):
    """An image or an interpreter that the user already has. Nothing is installed in it."""

    kind: Literal["image", "python", "dockerfile", "ssh"]
    name: str
    """The image's tag, or the absolute path of the interpreter or the Dockerfile, or `//HOST/PATH`."""

    def __str__(self) -> str:
        return f"{self.kind}:{self.name}"


class Environment(Frozen):
    format: Literal[1] = 1
    existing: Existing | None = None
    """Written `existing: image:TAG` or `existing: python:PATH`. It excludes the keys that pick packages."""
    python: str | None = None
    as_of: date | None = None
    blas: Blas | None = None
    cuda: str | None = None
    cpu_builds: bool = False
    conda: tuple[str, ...] = ()
    pip: tuple[str, ...] = ()
    """Requirements. A local wheel, archive or project is its absolute path, then any `[extras]`."""
    env: dict[str, str] = {}
    pass_env: tuple[str, ...] = ()
    """Names of variables that each launch takes from the host. Their values are never stored."""
    limits: Limits = Limits()
    params: dict[str, JsonValue] = {}
    base: str | None = None
    apt: tuple[str, ...] = ()
    """Debian packages, for the base or an existing image."""
    channels: tuple[str, ...] = ("conda-forge",)
    indexes: tuple[str, ...] = ()
    mounts: dict[str, str] = {}
    """Absolute path on the host -> absolute path in the trial, read-only."""
    network: bool = False
    host: CapturedHost | None = None
    """Where `capture` found it."""
    paste: Pasted | None = None
    """What it was read from, where that was a paste."""

    @property
    def captured(self) -> CapturedHost | None:
        """A paste may show some of its host too, but there a missing GPU only means that none was shown."""
        return self.host if not self.paste or CAPTURE_FORM in self.paste.forms else None

    @property
    def is_far(self) -> bool:
        """It is on another host."""
        return self.existing is not None and self.existing.kind == "ssh"

    @property
    def is_project(self) -> bool:
        """It was read from a project's folder."""
        return self.paste is not None and PROJECT_FORM in self.paste.forms

    @property
    def is_untrusted(self) -> bool:
        """A stranger chose its packages, so none of their code may run on the host while they are built."""
        return self.paste is not None and not self.paste.trusted
