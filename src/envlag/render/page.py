"""The HTML report: gathers what each part shows, and fills in the templates."""

import re
from functools import cache

import jinja2
from markupsafe import Markup, escape

from envlag.model.quantities import format_size
from envlag.render import sentences


def _with_code(text: str) -> Markup:
    """Messages put flags and commands in backticks."""
    return Markup(re.sub(r"`([^`\n]+)`", r"<code>\1</code>", str(escape(text))))


@cache
def templates() -> jinja2.Environment:
    jinja = jinja2.Environment(
        loader=jinja2.PackageLoader("envlag.render"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    jinja.filters.update(
        ratio=sentences.format_ratio,
        interval=sentences.format_interval,
        cost=sentences.format_cost,
        code=_with_code,
        share=sentences.format_share,
        listed=sentences.listed,
        counted=sentences.count,
        metric_name=sentences.metric_name,
        verdict_name=sentences.verdict_name,
        size=format_size,
    )
    return jinja
