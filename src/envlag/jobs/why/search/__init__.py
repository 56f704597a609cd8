"""From a way to launch mixes to confirmed causes. Pure: the same seed and costs give the same launches."""

from envlag.jobs.why.search.answers import (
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
from envlag.jobs.why.search.causes import hunt
from envlag.jobs.why.search.gap import establish_gap
from envlag.jobs.why.search.releases import first_slow, speed_of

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
    "first_slow",
    "hunt",
    "speed_of",
]
