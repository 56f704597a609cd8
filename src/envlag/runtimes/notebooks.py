"""A notebook's code cells as one script, which needs no Jupyter. The guest's hook has its magics.

Cells tagged `skip-execution` are left out. A cell's last value is not shown, `display` prints, and `await`
works outside functions. `%timeit` runs its code `-n` times `-r` times, by default once. Magics that install
do nothing, since the side says what is installed, and nor do those that concern the display.
"""

import ast
import inspect
import json
import re
import warnings
from functools import lru_cache
from pathlib import Path

from envlag.model.errors import BadInput

_OPENING = (
    "from envlag_magics import Shell as _Shell, display\n"
    "_shell = _Shell(globals())\n"
    "get_ipython = lambda: _shell\n"
)
# A cell may import IPython's own `get_ipython`, which gives None here.
_MAGIC = re.compile(r"\bget_ipython\(\)\.(?=(?:run_line_magic|run_cell_magic|system|getoutput)\()")
# These only watch their cell. Written out, its functions can be pickled and its lines profiled.
_WRAPPERS = re.compile(r"\A(?:\s*%%(?:time|capture|prun)(?!\S)(?![^\n]*(?<!\S)(?!-)\w)[^\n]*)+")
_WITHOUT_PERCENT = re.compile(r"\A\s*(?=(?:(?:pip|conda) +install .*|cd +[\w./~]\S*)\s*\Z)")
_FUTURE = re.compile(r"^from __future__ import [\w, ]+(?:#.*)?$", re.MULTILINE)


def script_of(notebook: Path) -> str:
    """Raises BadInput where the file is no Python notebook."""
    try:
        status = notebook.stat()
        return _converted(notebook, status.st_mtime_ns, status.st_size)
    except OSError as error:
        raise BadInput(f"cannot read {notebook}: {error.strerror}", "Check the path.") from None


@lru_cache(maxsize=64)
def _converted(notebook: Path, *version: int) -> str:
    from IPython.core.inputtransformer2 import TransformerManager

    transform = TransformerManager().transform_cell  # type: ignore[no-untyped-call]
    parts = [_OPENING]
    for cell in _code_cells(notebook):
        typed = _WRAPPERS.sub("", cell)
        code = _MAGIC.sub("_shell.", transform(_WITHOUT_PERCENT.sub("%", typed)))
        code = f"_shell.run_awaiting({code!r})\n" if _awaits(code) else code
        is_timed = "%%time" in cell.removesuffix(typed)
        parts.append(f"_shell.start_clock()\n{code}\n_shell.say_time()\n" if is_timed else code)
    script = "\n".join(parts)
    return "\n".join([*_FUTURE.findall(script), _FUTURE.sub("", script)])


def _code_cells(notebook: Path) -> list[str]:
    import nbformat

    data = notebook.read_bytes()
    try:
        # Not `nbformat.reads`, which logs every breach of the schema, such as a cell without an id.
        with warnings.catch_warnings(action="ignore"):
            read = nbformat.reader.reads(data.decode(json.detect_encoding(data)))  # type: ignore[no-untyped-call]
            book = nbformat.convert(read, 4)  # type: ignore[no-untyped-call]
        language = book.metadata.get("kernelspec", {}).get("language") or "python"
        if odd := {str(cell.get("cell_type")) for cell in book.cells} - {"code", "markdown", "raw"}:
            raise ValueError(f"a cell has the type {min(odd)!r}")
        code = (cell for cell in book.cells if cell.cell_type == "code" and cell.source.strip())
        cells = [cell.source for cell in code if "skip-execution" not in cell.metadata.get("tags", ())]
    except (ValueError, TypeError, AttributeError, RecursionError, nbformat.ValidationError) as error:
        cause = " ".join(str(error.__cause__ or error).split())[:200]
        raise BadInput(f"{notebook} is not a notebook: {cause}", "Open it in Jupyter, and save it.") from None
    if not str(language).lower().startswith("python"):
        raise BadInput(f"{notebook} is in {language}, not in Python", "Run it with `--command`.")
    if not cells:
        raise BadInput(f"{notebook} has no code cells", "Give a notebook that holds what is to be timed.")
    return [re.sub("\r\n?", "\n", cell) for cell in cells]


def _awaits(code: str) -> bool:
    try:
        with warnings.catch_warnings(action="ignore"):
            compiled = compile(code, "", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)
    except (SyntaxError, ValueError):  # the side's Python may be newer, and says so itself if not
        return False
    return bool(compiled.co_flags & inspect.CO_COROUTINE)
