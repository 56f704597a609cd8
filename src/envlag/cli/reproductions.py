"""The body of `repro`, and a thread's run as the terminal and `--json` show it."""

from envlag.cli.answers import show_findings, show_footer, show_problems
from envlag.cli.terminal import Terminal
from envlag.jobs.reports import Finished
from envlag.render import claims
from envlag.render.sentences import headline

_STYLES = {
    "reproduced": "green",
    "mechanism_shown": "cyan",
    "not_reproduced": "red",
    "inconclusive": "yellow",
    "skipped": "dim",
}


def show(screen: Terminal, finished: Finished) -> None:
    run, tables = finished.run, claims.tables(finished.run)
    screen.line()
    screen.line(headline(run), "bold")
    for title in ("Claims", "Controls"):
        _show_rows(screen, title, tables.get(title, []))
    if explanation := claims.explanation(run):
        screen.line("\nExplanation", "bold")
        screen.line("\n".join(f"  {sentence}" for sentence in explanation))
    _show_rows(screen, "Remedy", tables.get("Remedy", []))
    remarks = [*claims.notes(run), *run.result.notices]
    screen.line("\n".join(["", *remarks, ""]) if remarks else "")
    show_findings(screen, run.result.findings)
    show_problems(screen, (), run.result.failed)  # a skipped cell is in the rows of its claims
    show_footer(screen, finished)


def _show_rows(screen: Terminal, title: str, rows: list[claims.Row]) -> None:
    if rows:
        screen.line(f"\n{title}", "bold")
    width = max((len(row.id) for row in rows), default=0)
    for row in rows:
        margin = " " * (width + 4)
        figures = {"reported": row.reported, "measured": row.measured, "holds if": row.expected}
        screen.line(f"  {row.id:<{width}}  {row.says}")
        if line := "; ".join(f"{name}: {text}" for name, text in figures.items() if text):
            screen.line(margin + line)
        plain = row.status in ("reproduced", "not_reproduced")
        screen.line(margin + (row.status if plain else f"{row.status}. {row.reason}"), _STYLES[row.status])
