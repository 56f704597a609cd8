"""A run's answer as the terminal prints it."""

import io
from pathlib import Path

from rich.console import Console

from envlag.jobs import reports
from envlag.render import terminal


def drawn(blocks, width=160):
    console = Console(file=io.StringIO(), width=width)
    terminal.draw(console, blocks)
    return console.file.getvalue()


def shown(run, width=160):
    return drawn(reports.view(reports.Finished(run, Path("out"), Path("out/report.html"))), width)


def lines(run):
    """Without empty lines, rules and the padding of tables."""
    return [" ".join(line.split()) for line in shown(run).splitlines() if line.strip("─ ")]
