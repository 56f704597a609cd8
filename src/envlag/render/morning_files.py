"""A night as Markdown, HTML and JUnit XML."""

import html
import re
from collections.abc import Iterator
from pathlib import Path

from envlag.model.night import Night
from envlag.model.quantities import format_duration
from envlag.render import morning, page
from envlag.render.junit import junit
from envlag.render.markdown import bullets, escape, fenced, table_of
from envlag.render.sentences import count
from envlag.render.sharing import printable, shareable_night
from envlag.store.night_folders import NightFolder

SUMMARY, JUNIT = "summary.md", "junit.xml"


def write(night: Night, folder: NightFolder) -> Path:
    """Returns the path of the HTML."""
    night = shareable_night(night)
    folder.write_text(SUMMARY, printable("\n\n".join(filter(None, _markdown(night))) + "\n"))
    folder.write_text(JUNIT, junit(night))
    template = page.templates().get_template("night.html")
    drawn = template.render(night=night, morning=morning, effort=effort(night))
    return folder.write_text("report.html", printable(drawn))


def effort(night: Night) -> str:
    return f"{count(night.launches, 'launch', 'es')}, {format_duration(night.seconds)}"


def _markdown(night: Night) -> Iterator[str]:
    yield f"# envlag nightly: {escape(morning.title(night))}"
    yield _prose(" ".join(morning.headline(night)))
    for item in morning.items(night):
        yield f"**{escape(item.kind)}.** {_prose(' '.join([item.sentence, *item.details]))}"
        yield fenced(item.log, "text") if item.log else ""
        if item.fix:
            yield item.fix_lead
            yield fenced("\n".join(item.fix), "sh")
    yield _prose(morning.next_step(night))
    if rows := [morning.row(cell, each, night.metric) for cell in night.cells for each in cell.scenarios]:
        yield table_of([morning.COLUMNS, *rows])
    yield "\n".join(f"- {_prose(note)}" for note in morning.notes(night))
    for cell in night.cells:
        if cell.changes:
            label = f"{count(len(cell.changes), 'change')} in {html.escape(' '.join(cell.cell.split()))}"
            yield f"<details><summary>{label}</summary>"
            yield bullets(cell.changes)
            yield "</details>"
    yield f"{effort(night)}."


def _prose(text: str) -> str:
    """Messages put flags and commands in backticks, which stay code."""
    parts = re.split(r"(`[^`\n]+`)", text)
    spaced = (re.sub(r"\S(?:.*\S)?", lambda match: escape(match[0]), part, flags=re.S) for part in parts)
    return "".join(
        part if n % 2 else plain for n, (part, plain) in enumerate(zip(parts, spaced, strict=True))
    )
