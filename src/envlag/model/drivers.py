"""Which NVIDIA driver and card a CUDA version needs. A build runs on any driver of its major version."""

_LEAST = {10: 410, 11: 450, 12: 525, 13: 580}  # by CUDA's major version, on Linux
# A compute capability, the cards that have it, and the first CUDA with kernels for them.
_ADDED = (((8, 0), "Ampere", (11, 0)), ((9, 0), "Hopper", (11, 8)), ((10, 0), "Blackwell", (12, 8)))
# The same, with the first CUDA that has kernels for nothing older.
_OLDEST = (((5, 0), "Maxwell", (12, 0)), ((7, 5), "Turing", (13, 0)))


def newest_cuda(driver: str | None, driver_cuda: str | None) -> int:
    """The major version, or 0 where it is not known."""
    fitting = (cuda for cuda, least in _LEAST.items() if least <= _major(driver))
    return _major(driver_cuda) or max(fitting, default=0)


def lacking(cuda: str | None, driver: str | None, driver_cuda: str | None) -> str | None:
    """What it takes, where the driver is known to be too old."""
    least, supported = _LEAST.get(_major(cuda)), _major(driver_cuda)
    if not (supported < _major(cuda) if supported else least and 0 < _major(driver) < least):
        return None
    return f"driver {least} or later" if least else "a later driver"


def lacks_kernels(cuda: str | None, capability: tuple[int, int] | None) -> tuple[str, str] | None:
    """The cards that `cuda` has no kernels for, and the CUDA to use, where this card is among them."""
    if not _major(cuda) or not capability:
        return None
    minor = (cuda or "").partition(".")[2]
    version = _major(cuda), _major(minor) if minor else 99
    for least, cards, since in reversed(_ADDED):
        if capability >= least and version < since:
            return f"{cards} and later GPUs", "CUDA {}.{} or later".format(*since)
    for least, cards, since in _OLDEST:
        if capability < least and version >= since:
            return f"GPUs before {cards}", f"CUDA {since[0] - 1} or earlier"
    return None


def _major(version: str | None) -> int:
    first = (version or "").partition(".")[0]
    return int(first) if first.isdecimal() else 0
