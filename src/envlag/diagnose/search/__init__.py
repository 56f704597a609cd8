"""From a way to launch mixes to confirmed causes. Pure: the same seed and costs give the same launches."""

from envlag.diagnose.search.answers import (
    Arm,
    Boundary,
    Cause,
    Gap,
    Hunt,
    Launch,
    LaunchRelease,
    Mix,
    OutOfBudget,
    Speed,
    Step,
)
from envlag.diagnose.search.gap import establish_gap

__all__ = [
    "Arm",
    "Boundary",
    "Cause",
    "Gap",
    "Hunt",
    "Launch",
    "LaunchRelease",
    "Mix",
    "OutOfBudget",
    "Speed",
    "Step",
    "establish_gap",
]
