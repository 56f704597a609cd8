"""Each bundled thread, once its images are built. Its results are written to the README in its folder."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.program import envlag
from benchmarks.rows import Row
from envlag.jobs import details, reports
from envlag.jobs.results import render_again
from envlag.model.quantities import format_duration
from envlag.render import markdown
from envlag.render.blocks import Items, Paragraph, Section
from envlag.store import bundled
from envlag.store.runs import RunFolder

_RESULTS = "\n## Results\n"
_MOST_SECONDS, _MOST_OPEN = 600, 2
_SHOWN = ("claims", "controls", "explanation", "remedy")


def measure() -> Iterator[Row]:
    open_rows = 0
    with tempfile.TemporaryDirectory(prefix="envlag-bench-") as results:
        for name in bundled.thread_names():
            envlag("repro", "--thread", name, "--budget", "1ms", results=Path(results))  # which builds
            done = envlag("repro", "--thread", name, results=Path(results))
            record(Path(done.answer["run_dir"]))
            rows = (row for key in ("claims", "controls", "remedies") for row in done.answer[key])
            open_rows += sum(row["status"] == "inconclusive" for row in rows)
            is_met = done.seconds <= _MOST_SECONDS and bool(done.answer["explanation"])
            yield Row(name, format_duration(done.seconds), "10m, with an explanation", is_met)
    yield Row("open rows", str(open_rows), f"at most {_MOST_OPEN}", open_rows <= _MOST_OPEN)


def record(folder: Path) -> None:
    """Replaces the results in a thread's README with those of a stored run."""
    finished = render_again(RunFolder(folder))
    run, page = finished.run, bundled.THREADS / finished.run.plan.matrix.name / "README.md"
    private, *answer = reports.view(finished)
    seconds = sum(trial.elapsed for trial in run.trials)
    blocks = [
        private,
        Paragraph(
            f"Generated from a run of {len(run.trials)} launches in {format_duration(seconds)}, builds aside."
            " Intervals are 98%. `./inv bench --only threads` measures it again."
        ),
        Items(details.host(run)),
        *(block for block in answer if isinstance(block, Section) and block.id in _SHOWN),
    ]
    page.write_text(f"{page.read_text().partition(_RESULTS)[0]}{_RESULTS}\n{markdown.render(blocks)}")
