"""Writes a run's report, in every format, into its folder."""

from pathlib import Path

from envlag.model.run import Run
from envlag.render import junit, page, reproduction, run_markdown, sheets
from envlag.render.sharing import printable, shareable
from envlag.store import atomic


def write(run: Run, folder: Path) -> Path:
    """Returns the path of the HTML."""
    run = shareable(run)
    renderers = {
        "comparisons.csv": sheets.comparisons,
        "trials.csv": sheets.trials,
        "junit.xml": junit.of_run,
        "report.md": run_markdown.render,
        "report.html": page.render,
    }
    if run.result.explanation and run.result.explanation.causes:
        renderers["reproduction.md"] = reproduction.render
    else:
        # A resumed run may conclude less than it did before.
        (folder / "reproduction.md").unlink(missing_ok=True)
    for name, render in renderers.items():
        atomic.write_text(folder / name, printable(render(run)))
    return folder / "report.html"
