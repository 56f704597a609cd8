"""Blocks as one page, which runs no script and fetches nothing."""

from collections.abc import Iterator, Sequence
from html import escape
from importlib.resources import files
from urllib.parse import quote

from envlag.render.blocks import (
    CODE,
    Block,
    Chart,
    Command,
    Entry,
    Headline,
    Illustration,
    Items,
    Key,
    Link,
    Log,
    Paragraph,
    Row,
    Section,
    Table,
    Title,
    entry,
)
from envlag.render.redaction import prepared

_PAGE = """<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="{policy}">
<link rel="icon" href="data:,">
<title>{title}</title>
<style>
{style}</style>
</head>
<body>
<main>
{body}
</main>
</body>
</html>
"""
_POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:"
# A verdict has a shape and a word as well as a colour.
_MARKS = {"slower": "▲", "faster": "▼", "same": "●", "inconclusive": "?", "failed": "✕"}
_LONG_CHART = 12


def render(blocks: Sequence[Block | None], style: str = "") -> str:
    """`style` adds rules for a job's own drawings."""
    drawn = prepared(blocks, "page")
    title = next((f"{b.command}: {b.subject}" for b in drawn if isinstance(b, Title)), "envlag")
    return _PAGE.format(
        policy=_POLICY,
        title=escape(title),
        style=files("envlag.render").joinpath("page.css").read_text(encoding="utf-8") + style,
        body="\n".join(_block(block, 0) for block in drawn),
    )


def _tag(name: str, *inside: str, **attributes: str) -> str:
    """`inside` is HTML already. `class_` is `class`, and `data_label` is `data-label`."""
    spelled = (f' {key.rstrip("_").replace("_", "-")}="{escape(v)}"' for key, v in attributes.items() if v)
    return f"<{name}{''.join(spelled)}>{''.join(inside)}</{name}>"


def _optional(name: str, inside: str, **attributes: str) -> str:
    return _tag(name, inside, **attributes) if inside else ""


def _text(text: str) -> str:
    return escape(text).replace(" -&gt; ", " → ")


def _prose(text: str) -> str:
    parts = enumerate(CODE.split(text))
    return "".join(_tag("code", escape(part)) if n % 2 else _text(part) for n, part in parts)


def _block(block: Block | None, depth: int) -> str:
    match block:
        case Title():
            return _tag("p", _tag("b", _text(block.command)), " ", _text(block.subject), class_="task")
        case Headline():
            return _tag("h1", _text(block.text), " " * bool(block.more), _optional("span", _text(block.more)))
        case Paragraph():
            return _paragraph(block)
        case Items():
            return _tag("ul", *(_tag("li", _prose(line)) for line in block.lines))
        case Command():
            lines = _tag("pre", escape("\n".join(block.lines)))
            return _tag("div", _optional("h4", _text(block.label)), lines, class_="command")
        case Log():
            return _tag("pre", escape(block.text), class_=f"log {block.language}", tabindex="0")
        case Link():
            link = _tag("a", escape(block.file), href=_address(block.file))
            return _tag("p", f"{_text(block.text)}: {link}", class_="quiet")
        case Table():
            box = _tag("div", _table(block), class_="scroll", tabindex="0")
            return _optional("h4", _text(block.title)) + box
        case Chart():
            return _optional("h4", _text(block.title)) + _chart(block) + _keys(block.keys)
        case Illustration():
            box = _tag("div", *(each.__html__() for each in block.drawings), class_=block.kind)
            return _optional("h4", _text(block.title)) + _tag("div", box, class_="scroll") + _keys(block.keys)
        case Section():
            return _section(block, depth)
    return ""


def _section(section: Section, depth: int) -> str:
    inside = "\n".join(_block(block, depth + bool(section.title)) for block in section.blocks)
    if not section.title:
        return _tag("div", inside, class_="group", id=section.id)
    if not (depth or section.folded):
        return _tag("section", _tag("h2", _text(section.title)), inside, id=section.id)
    summary = _tag("summary", _tag("h3", _text(section.title)))
    return _tag(
        "details", summary, inside, class_="part", id=section.id, open="" if section.folded else "open"
    )


def _paragraph(block: Paragraph) -> str:
    parts = [_tag("p", _optional("b", block.label and f"{_text(block.label)}: "), _prose(block.text))]
    if block.meter is not None:
        bar = _tag("i", style=f"width: {min(max(block.meter, 0), 1):.0%}")
        parts.append(_tag("div", bar, class_="meter", aria_hidden="true"))
    parts += [_tag("p", _prose(line), class_="detail") for line in block.details]
    return _tag("div", *parts, class_=f"{'callout' if block.label else 'said'} {block.tone}")


def _address(link: str) -> str:
    """Quoted, so that a file's name cannot become a scheme or a host."""
    return link if link.startswith("#") else quote(link.lstrip("/"))


def _entry(cell: Entry) -> str:
    text = _text(cell.text)
    if cell.link:
        text = _tag("a", text, href=_address(cell.link))
    if mark := _MARKS.get(cell.tone):
        text = _tag("span", _tag("span", mark, aria_hidden="true"), " ", text, class_=f"verdict {cell.tone}")
    elif cell.tone != "plain":
        text = _tag("span", text, class_=cell.tone)
    return (cell.drawing.__html__() if cell.drawing else "") + text + _optional("small", _prose(cell.detail))


def _table(table: Table) -> str:
    columns, worded = [entry(column) for column in table.columns], table.worded
    drawn = [n for n in range(len(columns)) if any(entry(row[n]).drawing for row in table.rows)]
    kinds = {n: "number" if n in table.numbers else "" for n in worded}
    kinds |= {n: "drawing" for n in drawn if n not in worded}
    shown = sorted(kinds)

    def cells(row: Sequence[str | Entry]) -> Iterator[str]:
        for n in shown:
            if table.prose:
                yield _tag("td", _tag("div", _entry(entry(row[n]))), data_label=columns[n].text)
            else:
                yield _tag("td", _entry(entry(row[n])), class_=kinds[n])

    head = _tag("tr", *(_tag("th", _entry(columns[n]), class_=kinds[n], scope="col") for n in shown))
    body = "\n".join(_tag("tr", *cells(row)) for row in table.rows)
    kind = f"{table.kind} stacks" if table.prose else table.kind
    return _tag("table", _tag("thead", head), _tag("tbody", body), class_=kind)


def _chart(chart: Chart) -> str:
    axis = _tag("div", _tag("div", chart.axis.__html__(), class_="drawing"), class_="row scale")
    rows = [axis] * (len(chart.rows) > _LONG_CHART) + [*map(_row, chart.rows), axis]
    names = 9 * max((len(row.label) for row in chart.rows), default=0) + 24
    return _tag("div", "\n".join(rows), class_=f"chart {chart.kind}", style=f"--longest: {names}px")


def _row(row: Row) -> str:
    figure = (
        _tag("b", _text(row.figure)),
        _entry(row.verdict or Entry()),
        _optional("small", _text(row.detail)),
    )
    return _tag(
        "div",
        _tag("div", _text(row.label), class_="label"),
        _tag("div", row.drawing.__html__(), class_="drawing"),
        _tag("div", " ".join(figure), class_="figure"),
        class_="row",
    )


def _keys(keys: Sequence[Key]) -> str:
    spans = (_tag("span", _tag("i", class_=f"key {k.kind}") if k.kind else "", _text(k.text)) for k in keys)
    return _optional("p", " ".join(spans), class_="quiet keys")
