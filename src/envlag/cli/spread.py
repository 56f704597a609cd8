"""A run on a cluster, as the terminal and `--json` show it."""

from collections.abc import Sequence

from rich.text import Text

from envlag.cli import answers, tables
from envlag.cli.terminal import Terminal, nearby, program
from envlag.jobs.reports import Finished
from envlag.model.quantities import format_duration
from envlag.model.shell import quoted
from envlag.model.spread import Measured
from envlag.render import spread


def show(screen: Terminal, whole: Finished, parts: Sequence[Measured], address: str = "ADDRESS") -> None:
    result, answer = whole.run.result, " ".join(spread.headline(whole.run, parts))
    screen.line()
    screen.line(answer, "bold")
    if parts:
        table = tables.table(*spread.HEADINGS)
        for row in spread.rows(parts):
            texts = [Text(text) for text in row.texts]
            texts[2].stylize(answers.VERDICT_STYLES[row.comparison.verdict.word] if row.comparison else "dim")
            table.add_row(*texts)
        for column in table.columns:
            column.overflow = "fold"
        screen.line()
        screen.out.print(table)
    remarks = answers.remarks_on(whole.run)
    screen.line("\n".join(["", *remarks, ""]) if remarks else "")
    answers.show_findings(screen, result.findings)
    answers.show_problems(screen, result.skipped, result.failed)
    if not result.complete:
        screen.line(
            f"Continue with: {program()} run --cluster {quoted(address)}"
            f" --resume {quoted(nearby(whole.folder))}"
        )
    screen.line(f"{spread.extent(parts)}, {format_duration(result.seconds)}. Report: {nearby(whole.report)}")
