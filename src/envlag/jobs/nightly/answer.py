"""What `nightly` returns, after a night or after `--accept`."""

from collections.abc import Sequence
from datetime import date
from pathlib import Path
from typing import Self

from envlag.differences.kinds import describe
from envlag.jobs.answer import Answer, ComparisonKeys, Keys
from envlag.jobs.nightly import view
from envlag.jobs.nightly.state import Acceptance
from envlag.jobs.why.answer import CauseKeys
from envlag.model.host import Host, RuntimeName
from envlag.model.night import SLOWER, CellNight, Night, ScenarioNight, Status
from envlag.model.nightly import NightPlan
from envlag.model.run import Problem
from envlag.model.shell import nearby
from envlag.model.verdict import Comparison
from envlag.render.blocks import Block, Headline, Paragraph, Private, Section
from envlag.render.sentences import count, listed

FAILING: dict[str, tuple[Status, ...]] = {
    "slower": SLOWER,
    "new": ("regression",),
    "faster": ("faster",),
    "inconclusive": ("inconclusive",),
}
"""The words of `--fail-on`."""


class ScenarioKeys(Keys):
    scenario: str
    status: Status
    accepted_cost: float | None
    cost: float | None
    unit: str
    causes: list[CauseKeys]
    fix: list[str]
    since: date | None
    reason: str
    runs: list[str]


class NightComparisonKeys(ComparisonKeys, ScenarioKeys):
    cell: str


class CellNightKeys(Keys):
    cell: str
    host: Host | None
    runtime: RuntimeName | None
    accepted: str | None
    lock: str | None
    changes: list[str]
    scenarios: list[ScenarioKeys]
    problem: str
    notes: list[str]
    launches: int
    seconds: float


class NightAnswer(Answer):
    answer: str
    night: date
    shard: tuple[int, int] | None
    comparisons: list[NightComparisonKeys]
    cells: list[CellNightKeys]
    skipped: list[Problem]
    failed: list[Problem]
    notices: list[str]
    complete: bool
    launches: int
    seconds: float
    runtime: RuntimeName | None
    run_dir: str
    report: str
    _night: Night
    _private: Private

    @classmethod
    def of(cls, night: Night, folder: Path, plan: NightPlan) -> Self:
        def of_scenario(each: ScenarioNight) -> dict[str, object]:
            return {key: getattr(each, key) for key in ScenarioKeys.model_fields} | {
                "causes": [CauseKeys.of(cause) for cause in each.causes],
                "runs": [str(folder / run) for run in each.runs],
            }

        def of_cell(cell: CellNight) -> dict[str, object]:
            own = {key: getattr(cell, key) for key in CellNightKeys.model_fields}
            return own | {"scenarios": list(map(of_scenario, cell.scenarios))}

        def of_comparison(cell: str, each: ScenarioNight) -> NightComparisonKeys:
            assert each.verdict
            comparison = Comparison(
                scenario=each.scenario,
                metric=night.metric,
                baseline=f"{cell} (accepted)",
                candidate=cell,
                verdict=each.verdict,
                notes=each.notes,
            )
            own = {key: value for key, value in of_scenario(each).items() if key != "scenario"}
            return NightComparisonKeys.of(comparison, cell=cell, **own)

        answer = cls(
            answer=view.headline(night).whole,
            night=night.day,
            shard=night.shard,
            comparisons=[
                of_comparison(c.cell, each) for c in night.cells for each in c.scenarios if each.verdict
            ],
            cells=[CellNightKeys.model_validate(of_cell(cell)) for cell in night.cells],
            skipped=_problems(night, "skipped"),
            failed=_problems(night, "broken"),
            notices=view.notes(night),
            complete=night.complete,
            launches=night.launches,
            seconds=night.seconds,
            runtime=next((cell.runtime for cell in night.cells if cell.runtime), plan.runtime),
            run_dir=str(folder),
            report=str(folder / view.REPORT),
        )
        answer._night, answer._private = night, view.private(plan.matrix)
        return answer

    def view(self, program: str) -> Sequence[Block]:
        return [self._private, *view.blocks(self._night, Path(self.run_dir), program)]

    def step_summary(self) -> str:
        return Path(self.run_dir, view.SUMMARY).read_text(encoding="utf-8")

    def was_interrupted(self) -> bool:
        return not self.complete

    def has_failed(self) -> bool:
        """A runner that has lost its GPU skips every cell, and a gate must not stay green on that."""
        return bool(self.failed or (self._fail_on and self.skipped and not self.launches))

    def meets(self) -> set[str]:
        return {word for word, statuses in FAILING.items() if self._night.having(*statuses)}


class AcceptedKeys(Keys):
    cell: str
    night: date | None
    changes: list[str]


class AcceptAnswer(Answer):
    """It has a night's keys too, so that one script can read both."""

    accepted: list[AcceptedKeys]
    skipped: list[Problem]
    failed: list[Problem]
    comparisons: list[NightComparisonKeys]
    launches: int
    runtime: None
    run_dir: None
    report: None
    _unchanged: list[Acceptance]
    _state: Path

    @classmethod
    def of(cls, results: Sequence[Acceptance], state: Path) -> Self:
        answer = cls(
            accepted=[
                AcceptedKeys(cell=each.cell, night=each.day, changes=list(map(describe, each.changes)))
                for each in results
                if each.result == "accepted"
            ],
            skipped=[
                Problem(name=r.cell, reason=r.reason, cell=r.cell) for r in results if r.result == "refused"
            ],
            failed=[],
            comparisons=[],
            launches=0,
            runtime=None,
            run_dir=None,
            report=None,
        )
        answer._unchanged, answer._state = [each for each in results if each.result == "unchanged"], state
        return answer

    def view(self, program: str) -> Sequence[Block]:
        lines = []
        for cell in self.accepted:
            changes = f": {listed(cell.changes)}" if cell.changes else ""
            lines.append(Paragraph(f"{cell.cell}: accepted the lock of {cell.night}{changes}."))
        lines += [
            Paragraph(f"{r.cell}: the lock of {r.day} is the accepted one already.") for r in self._unchanged
        ]
        lines += [Paragraph(f"{each.name}: not accepted. {each.reason}", "notice") for each in self.skipped]
        later = "`history` shows that from the next night on." * bool(self.accepted)
        said = f"{count(len(self.accepted), 'lock')} accepted in {nearby(self._state)}."
        return [Headline(said, later), Section("", lines)]


def _problems(night: Night, status: Status) -> list[Problem]:
    problems = (
        Problem(
            name=cell.cell if cell.problem else f"{each.scenario} in {cell.cell}",
            reason=f"{each.reason}\n{view.changed(cell.changes) if status == 'broken' else ''}".rstrip(),
            cell=cell.cell,
            scenario=None if cell.problem else each.scenario,
        )
        for cell, each in night.having(status)
    )
    return list(dict.fromkeys(problems))
