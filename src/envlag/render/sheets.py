"""Rows as CSV, with every digit kept."""

import csv
import io
from collections.abc import Sequence

from envlag.render.blocks import Private
from envlag.render.redaction import redacted


def render(columns: Sequence[str], rows: Sequence[Sequence[object]], private: Private) -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(columns)
    writer.writerows(map(_inert, row) for row in redacted(rows, private))
    return text.getvalue()


def _inert(value: object) -> object:
    """A spreadsheet runs text that starts like a formula, unless an apostrophe comes first."""
    is_formula = isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{value}" if is_formula else value
