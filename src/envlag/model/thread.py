"""A forum thread as data: what it claims, what would count as agreement, and what was found."""

from pathlib import Path
from typing import Literal

from envlag.model.frozen import Frozen

Role = Literal["claim", "control", "remedy"]
Status = Literal["reproduced", "mechanism_shown", "not_reproduced", "inconclusive", "skipped"]
HOLDS: tuple[Status, ...] = ("reproduced", "mechanism_shown")


class Figure(Frozen):
    """One thing that is read from each trial of a cell."""

    cell: str
    metric: str


class Expectation(Frozen):
    """What counts as reproduced: a range of numbers, or one statement about text."""

    at_least: float | None = None
    at_most: float | None = None
    equals: str | None = None
    not_equals: str | None = None
    differs: bool | None = None

    @property
    def is_range(self) -> bool:
        return self.at_least is not None or self.at_most is not None


class Experiment(Frozen):
    scenario: str
    figure: Figure
    against: Figure | None = None
    """With a range, the figure is divided by this one, round by round."""
    expected: Expectation

    @property
    def cells(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(each.cell for each in (self.against, self.figure) if each))


class Claim(Frozen):
    id: str
    role: Role = "claim"
    """A control or a remedy is the thread file's own, and is judged like the poster's claims."""
    says: str
    reported: str | None = None
    experiment: Experiment | None = None
    built_in: str = ""
    """What the scenario had to invent. With it, agreement shows a mechanism and not the poster's figure."""
    skip: str = ""
    """Why there is no experiment."""


class Inference(Frozen):
    """A sentence of the explanation, and the results without which it is not said."""

    says: str
    holding: tuple[str, ...] = ()
    refuted: tuple[str, ...] = ()


class Input(Frozen):
    """A file or a folder that only the user has. Its scenarios find it under the parameter `name`."""

    name: str
    says: str
    scenarios: tuple[str, ...]
    at: str
    """The folder of the trial in which it appears."""
    with_folder: bool = False
    """A file is of no use without what lies beside it."""
    path: Path | None = None
    """Absolute, on the host. None where it was not given."""
    stamp: str = ""
    """Changes when the input does. Samples of different inputs are never pooled."""

    @property
    def mounted(self) -> Path | None:
        return self.path.parent if self.path and self.with_folder else self.path


class Thread(Frozen):
    format: Literal[1] = 1
    name: str
    source: str
    full: bool = False
    """The scenarios have the poster's sizes."""
    start_together: bool = False
    """No claim is about start-up."""
    claims: tuple[Claim, ...]
    explanation: tuple[Inference, ...] = ()
    inputs: tuple[Input, ...] = ()

    @property
    def experiments(self) -> list[Experiment]:
        return [claim.experiment for claim in self.claims if claim.experiment]

    def unmet(self, scenario: str) -> str:
        """Why the scenario cannot run with the inputs that were given, if it cannot."""
        missing = [each for each in self.inputs if scenario in each.scenarios and not each.path]
        wanted = " and ".join(f"`--input {each.name}=PATH` ({each.says})" for each in missing)
        return wanted and f"It needs {wanted}."


class Judgement(Frozen):
    claim: Claim
    status: Status
    reason: str
    value: float | None = None
    interval: tuple[float, float] | None = None
    texts: tuple[str, ...] = ()
    """For a claim about text: the figure's, then that of the one it is held against."""
    unit: str = ""
    """Of `value`: `x` for a ratio, `share`, `bytes`, an outcome's unit, or nothing."""
    rounds: int = 0
    notes: tuple[str, ...] = ()
