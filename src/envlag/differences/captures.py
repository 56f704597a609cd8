"""What two captures still differ in once both are rebuilt on one host."""

from collections.abc import Iterator

from envlag.model.captured import CapturedHost
from envlag.model.environment import CAPTURE_FORM, Environment
from envlag.model.explanation import Explanation
from envlag.model.matrix import Cell
from envlag.model.quantities import format_size

_LABELS = {
    "cpu": "CPU",
    "machine": "architecture",
    "features": "vector instructions",
    "emulated": "emulated",
    "cores": "cores",
    "memory": "memory",
    "shm": "/dev/shm",
    "gpus": "GPUs",
    "driver": "driver",
    "blas_kernel": "BLAS kernel",
    "python_build": "Python build",
    "preloaded": "preloaded",
    "system": "system",
    "kernel": "kernel",
}
_SHOWN = 6
FORM = CAPTURE_FORM
"""What a capture is called among pastes, once it has to be locked as one."""


def host_of(environment: Environment) -> CapturedHost | None:
    return environment.captured


def host_differences(one: CapturedHost, other: CapturedHost) -> tuple[str, ...]:
    spelled = ((label, _spelled(one, key), _spelled(other, key)) for key, label in _LABELS.items())
    return tuple(f"{label}: {before} -> {after}" for label, before, after in spelled if before != after)


def with_hosts(explanation: Explanation, fast: Cell, slow: Cell) -> Explanation:
    """No gap between two captures says nothing against the gap between their machines."""
    hosts = host_of(fast.environment), host_of(slow.environment)
    if explanation.outcome != "no_gap" or not hosts[0] or not hosts[1]:
        return explanation
    remaining = host_differences(hosts[0], hosts[1])
    rest = (
        "That leaves how their hosts differ, and"
        if remaining
        else "Their hosts read the same too, which leaves"
    )
    partly = " as far as it could be rebuilt" if hosts[0].left_out or hosts[1].left_out else ""
    reason = (
        f"{explanation.reason}\nBoth captures ran on this host, and their software{partly} does not explain"
        f" why {slow.name} is slower.\n{rest} what a capture does not record, such as load and disks."
    )
    return explanation.but(reason=reason, host_differences=remaining, unswappable=remaining)


def notices(cells: tuple[Cell, ...]) -> Iterator[str]:
    for cell in cells:
        if left_out := cell.environment.host and cell.environment.host.left_out:
            more = [f"and {len(left_out) - _SHOWN} more"] if len(left_out) > _SHOWN else []
            yield f"{cell.name} runs here without: {'; '.join([*left_out[-_SHOWN:], *more])}."


def _spelled(host: CapturedHost, key: str) -> str:
    value = getattr(host, key)
    if key == "emulated":
        return "yes" if value else "no"
    if not value:
        return {"gpus": "none", "driver": "none", "preloaded": "none", "python_build": "release"}.get(
            key, "unknown"
        )
    if key == "gpus":
        return ", ".join(f"{value.count(name)} x {name}" for name in dict.fromkeys(value))
    if key in ("features", "preloaded"):
        return " ".join(value)
    return format_size(value) if key in ("memory", "shm") else str(value)
