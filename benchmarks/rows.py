"""What every benchmark reports."""

from typing import NamedTuple


class Row(NamedTuple):
    what: str
    measured: str
    target: str
    """Empty where the figure is only for information."""
    met: bool | None
    """None without a target, or where it could not be measured."""
