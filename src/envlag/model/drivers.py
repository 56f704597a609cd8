"""Which NVIDIA driver and card a CUDA version needs. A build runs on any driver of its major version."""

_LEAST = {10: 410, 11: 450, 12: 525, 13: 580}  # by CUDA's major version, on Linux
_AMPERE, _AMPERE_SINCE = 8, 11  # its compute capability, and the first CUDA with kernels for it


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


def lacks_kernels(cuda: str | None, capability: int | None) -> bool:
    """`capability` is the major part of the card's compute capability."""
    return 0 < _major(cuda) < _AMPERE_SINCE and (capability or 0) >= _AMPERE


def _major(version: str | None) -> int:
    first = (version or "").partition(".")[0]
    return int(first) if first.isdecimal() else 0
