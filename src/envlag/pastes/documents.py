"""The dependency files that are TOML, JSON or YAML: how each is told, and who reads it.

Each gives what the project's main dependencies need. The project itself is left out, and so are its extras
and groups unless they are asked for. Pipfile.lock's and conda-lock's categories and pixi's environments count
as groups. A lock of Poetry or PDM that names no groups takes them from the pyproject.toml beside it.
"""

import json
import re
import textwrap
import tomllib
from collections.abc import Callable
from dataclasses import dataclass

import yaml

from envlag.model.errors import BadInput
from envlag.pastes import conda_locks, grouped_locks, lock_files, projects
from envlag.pastes.document import Choice, Document, Table
from envlag.pastes.passages import Passage
from envlag.pastes.paste import Listing, NoPackages
from envlag.text.files import TextFile
from envlag.text.syntax import MAX_DEPTH


def _load_yaml(text: str) -> Table:
    """With libyaml, since such a lock is long. It builds by recursion in C, so the depth is checked first."""
    depth = 0
    for event in yaml.parse(text, yaml.CBaseLoader):
        depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
        if depth > MAX_DEPTH:
            raise RecursionError("it is nested too deeply")
    data: Table = yaml.load(text, yaml.CBaseLoader)
    return data


@dataclass(frozen=True)
class _Syntax:
    name: str
    load: Callable[[str], Table]
    line: str
    """How its first and last lines start, which the prose around it does not."""


_TOML = _Syntax("TOML", tomllib.loads, r"""\s*(?:[\w."'-]+\s*=|\[|\])""")
_JSON = _Syntax("JSON", json.loads, r"\s*[{}]")
_YAML = _Syntax("YAML", _load_yaml, r"\s*(?:[a-z][\w-]*:(?: |$)|- )")
_UNPARSED = (ValueError, RecursionError, yaml.YAMLError)


@dataclass(frozen=True)
class _Kind:
    form: str
    syntax: _Syntax
    signs: tuple[str, ...]
    """Each starts one of its lines."""
    read: Callable[[Document], None]


_PACKAGE = r"\[\[ *package *\]\]|package *= *\[\]"
KINDS = (
    _Kind("pylock.toml", _TOML, (r"\[\[ *packages *\]\]",), lock_files.read_pylock),
    _Kind("pdm.lock", _TOML, (r"\[metadata\]", "lock_version *="), grouped_locks.read_pdm_lock),
    _Kind("poetry.lock", _TOML, (_PACKAGE, "python-versions *="), grouped_locks.read_poetry_lock),
    _Kind("uv.lock", _TOML, (_PACKAGE,), lock_files.read_uv_lock),
    _Kind(
        "pyproject.toml",
        _TOML,
        (r"\[ *(?:project|tool|build-system|dependency-groups) *[.\]]",),
        projects.read_pyproject,
    ),
    _Kind("Pipfile.lock", _JSON, (r'\{? *"_meta" *:',), lock_files.read_pipfile_lock),
    _Kind("pixi.lock", _YAML, ("version:", "environments:", "packages:"), conda_locks.read_pixi_lock),
    _Kind("conda-lock.yml", _YAML, ("package:", "(?:- +)?manager:"), conda_locks.read_conda_lock),
)
"""The first that fits is taken."""


def _kind(text: str) -> _Kind | None:
    fitting = (k for k in KINDS if all(re.search(rf"(?m)^[ \t]*+(?:{sign})", text) for sign in k.signs))
    return next(fitting, None)


def is_document(text: str) -> bool:
    return _kind(text) is not None


def read_whole(file: TextFile, choice: Choice) -> Listing | None:
    """A whole file is parsed as it stands, since its strings may look like fences or prompts."""
    named = next((kind for kind in KINDS if kind.form == file.path.name), None)
    if kind := _kind(file.text):
        try:
            data = kind.syntax.load(file.text)
        except _UNPARSED:
            return None
        return _filled(kind, data, file.text, 1, file, choice)
    if named:
        data = _parsed(named, file.text, 1, file.label)
        return _filled(named, data, file.text, 1, file, choice)
    return None


def read_passage(passage: Passage, file: TextFile, choice: Choice) -> list[Listing]:
    kind = _kind(passage.text)
    if not kind:
        return []
    inside = [i for i, (_, text) in enumerate(passage.lines) if re.match(kind.syntax.line, text[:200])]
    lines = passage.lines[inside[0] : inside[-1] + 1] if inside else passage.lines
    first, text = lines[0][0], textwrap.dedent("\n".join(text for _, text in lines)) + "\n"
    try:
        return [_filled(kind, _parsed(kind, text, first, file.label), text, first, file, choice)]
    except NoPackages:
        # An issue may quote a project's settings, and list its packages further down.
        remark = f"this {kind.form} does not list the project's dependencies."
        return [Listing(kind.form, first, remarks=[(first, remark)], lines={number for number, _ in lines})]


def _parsed(kind: _Kind, text: str, first: int, label: str) -> Table:
    try:
        return kind.syntax.load("\n" * (first - 1) + text)
    except _UNPARSED as error:
        lines = re.findall(r"line (\d+)", str(error))
        reason = getattr(error, "problem", None) or re.split(r" \(at |: line |\n", str(error))[0]
        reason += ". A line is indented with a tab" if kind.syntax is _YAML and "\n\t" in text else ""
        line = lines[-1] if lines else first + text.rstrip().count("\n")
        raise BadInput(f"{label}:{line}: not valid {kind.syntax.name}: {reason}", _fix(kind)) from None


def _filled(kind: _Kind, data: Table, text: str, first: int, file: TextFile, choice: Choice) -> Listing:
    lines = set(range(first, first + text.rstrip().count("\n") + 1))
    listing = Listing(kind.form, first, is_lock=True, lines=lines)
    try:
        if not data or not isinstance(data, dict):
            raise ValueError("it has no keys")
        kind.read(Document(data, text, listing, file.label, file.path, choice))
    except (LookupError, TypeError, AttributeError, ValueError, RecursionError) as error:
        reason = f"{error} is missing" if isinstance(error, KeyError) else str(error).split("\n")[0]
        raise BadInput(
            f"{file.label}:{first}: this {kind.form} cannot be read: {reason}", _fix(kind)
        ) from None
    return listing


def _fix(kind: _Kind) -> str:
    return f"Give one whole {kind.form}, or the output of `pip freeze`."
