"""Sizes and durations, as people write and read them."""

import re

_NUMBER = r"(\d+(?:\.\d*)?|\.\d+)"
_SECONDS = {"ms": 0.001, "s": 1, "sec": 1, "m": 60, "min": 60, "h": 3600}


def parse_size(text: str) -> int:
    """Bytes in `512m`, `2GiB` or `1.5 GB`. Every unit is a power of 1024, as in Docker."""
    match = re.fullmatch(_NUMBER + r"\s*(?:([kmgt])i?)?b?", text.strip().lower())
    if not match:
        raise ValueError(f"{text!r} is not a size; write it like 512m or 2GiB")
    return int(float(match[1]) * 1024 ** " kmgt".index(match[2] or " "))


def parse_duration(text: str) -> float:
    """Seconds in `90`, `90s`, `10m` or `1h30m`."""
    spelled = text.strip().lower()
    part = _NUMBER + r"\s*(ms|sec|min|s|m|h)\s*"
    if re.fullmatch(_NUMBER, spelled):
        seconds = float(spelled)
    elif re.fullmatch(f"(?:{part})+", spelled):
        seconds = sum(float(number) * _SECONDS[unit] for number, unit in re.findall(part, spelled))
    else:
        raise ValueError(f"{text!r} is not a duration; write it like 90s, 10m or 1h30m")
    if seconds <= 0:
        raise ValueError(f"{text!r} is no time at all; give a duration above zero")
    return seconds


def exact_size(size: int) -> str:
    """The shortest spelling that both `parse_size` and Docker read back unchanged."""
    for power, unit in ((3, "g"), (2, "m"), (1, "k")):
        if size % 1024**power == 0:
            return f"{size // 1024**power}{unit}"
    return str(size)


def format_size(size: float) -> str:
    if size >= 1024**3:
        return f"{size / 1024**3:.1f} GiB"
    return f"{size / 1024**2:.0f} MiB" if size >= 1024**2 else f"{size / 1024:.0f} KiB"


def format_duration(seconds: float) -> str:
    if seconds < 10:
        return f"{seconds:.1f}s"
    minutes, rest = divmod(round(seconds), 60)
    if minutes >= 60:
        return f"{minutes // 60}h{minutes % 60:02}m"
    return f"{minutes}m{rest:02}s" if minutes else f"{rest}s"
