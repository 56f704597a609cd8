"""What `doctor` and `capture` return, and how the terminal shows it."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Literal, Self

from envlag import findings
from envlag.jobs.answer import Answer, Keys
from envlag.model.finding import Facts
from envlag.model.shell import nearby, quoted
from envlag.model.trial import ProcessFacts
from envlag.render.blocks import Block, Command, Headline, Paragraph, Section, Tone
from envlag.render.sentences import count

Source = Literal["probe", "text"]
_TONES: dict[str, Tone] = {"passed": "same", "failed": "failed", "skipped": "notice"}
_TEXT_ONLY = "Only its text was read. Add `--build` to build it and run every check."


class FindingKeys(Keys):
    id: str
    summary: str
    fix: str


class CheckKeys(Keys):
    id: str
    status: Literal["passed", "failed", "skipped"]
    detail: str


class DoctorAnswer(Answer):
    findings: list[FindingKeys]
    blas: str | None
    blas_library: str | None
    blas_kernel: str | None
    gflops: float | None
    source: Source
    notices: list[str]
    checks: list[CheckKeys] = []
    reports: list[str] = []
    """These two only with `--gpu`."""
    _name: str
    _blas: ProcessFacts | None

    @classmethod
    def of(cls, name: str, source: Source, facts: Facts) -> Self:
        answer = cls(
            findings=[
                each.model_dump(include={"id", "summary", "fix"}) for each in findings.of_environment(facts)
            ],
            blas=facts.blas and facts.blas.blas,
            blas_library=facts.blas and facts.blas.library,
            blas_kernel=facts.blas and facts.blas.blas_kernel,
            gflops=facts.gflops and round(facts.gflops, 1),
            source=source,
            notices=[*facts.unchecked, *([_TEXT_ONLY] if source == "text" else [])],
        )
        answer._name, answer._blas = name, facts.blas
        return answer

    def has_failed(self) -> bool:
        return any(check.status == "failed" for check in self.checks)

    def view(self, program: str) -> Sequence[Block]:
        found = self.findings
        facts: list[Block] = [
            Headline(f"{count(len(found), 'finding') if found else 'No findings'} in {self._name}.")
        ]
        if self._blas:
            facts.append(Paragraph(_described(self._blas), label="BLAS"))
        elif self.source == "probe":
            facts.append(Paragraph("not checked, since it has no numpy that loads.", "notice", "BLAS"))
        hints = [
            block
            for each in found
            for block in (Paragraph(each.summary, label=each.id), Command(each.fix.splitlines()))
        ]
        next_step = (
            f"To see whether one matters to your code, run `{program} compare` with and without its fix."
        )
        return [
            Section("", self._checked()),
            Section("", [*facts, *(Paragraph(notice, "notice") for notice in self.notices)]),
            Section("Hints, not proven", hints),
            Paragraph(next_step if found else ""),
        ]

    def _checked(self) -> list[Block]:
        if not self.checks:
            return []
        counts = Counter(check.status for check in self.checks)
        blocks: list[Block] = [Headline(f"GPU checks: {', '.join(f'{n} {s}' for s, n in counts.items())}.")]
        if len({check.detail for check in self.checks}) == 1:
            return [*blocks, Paragraph(self.checks[0].detail, "notice")]
        blocks += [Paragraph(c.detail, _TONES[c.status], f"{c.id} {c.status}") for c in self.checks]
        return [*blocks, *(Paragraph(nearby(Path(path)), label="Report") for path in self.reports)]


class CaptureAnswer(Answer):
    out: str
    python: str
    blas: str | None
    left_out: list[str]
    _packages: int

    def view(self, program: str) -> Sequence[Block]:
        wrote = (
            f"Wrote {nearby(Path(self.out))}: Python {self.python} and {count(self._packages, 'package')}."
        )
        left_out = (Paragraph(f"{what}.", "notice", "Left out") for what in self.left_out)
        return [Section("", [Paragraph(wrote), *left_out])]


class CaptureScriptAnswer(Answer):
    script: str

    def view(self, program: str) -> Sequence[Block]:
        path = Path(self.script)
        command = f"python {quoted(path.name)} environment.yaml"
        return [Paragraph(f"Wrote {nearby(path)}. On the other machine, run: {command}")]


def _described(blas: ProcessFacts) -> str:
    details = (
        "pip (the one in numpy's wheel)" if blas.blas == "pip" else blas.blas,
        blas.blas_version and f"version {blas.blas_version}",
        blas.blas_kernel and f"kernel {blas.blas_kernel}",
        blas.blas_threads and count(blas.blas_threads, "thread"),
    )
    return ", ".join(str(detail) for detail in details if detail)
