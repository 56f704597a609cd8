"""Tells an environment file from a paste.

A paste's reader passes over what it does not know, so it would drop the variables and limits of an
environment file that has a slip in it. Such a file is told by its keys, and need not be valid YAML.
"""

import re
import textwrap
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches
from functools import lru_cache
from typing import get_args

from envlag.config.files import KINDS, EnvironmentFile, document
from envlag.config.settings import KeySetting, read_settings
from envlag.model.environment import Blas
from envlag.model.errors import BadInput
from envlag.pastes.document import Choice, names
from envlag.pastes.documents import is_document
from envlag.pastes.dumps import read_labelled
from envlag.pastes.passages import LONGEST_LINE, Passage, passages
from envlag.pastes.paste import NoPackages, Paste
from envlag.pastes.reading import parse_dependency_file, parse_paste
from envlag.text.files import TextFile

_ALL_KEYS = {"format", *(name for kind in KINDS for name in kind.names())}
_KEY = re.compile(r"""[{\s]*+["']?(\w[\w.-]*+)["']?[ \t]*+:(?![:/])\s*(.*)""")
_FOREIGN = re.compile(
    r"""(?m)^(?:[\w.-]+==\d|Package +Version|# Name +Version|["']?dependencies["']? *:)|"dependencies"\s*:"""
)
_PIN = re.compile(r"[\w\]] ?[=<>~!]=? ?\d")
_SHAPES = {
    **dict.fromkeys(("env", "limits", "params", "mounts", "paste"), r"[{\[&*]|\n|\w+="),
    **dict.fromkeys(("env.", "limits.", "params."), "."),
    "pass_env": r"[\[&*]|\n|[A-Z_]",
    "as_of": ".",
    "existing": "image|python",
    "blas": rf"(?i:{'|'.join(get_args(Blas))})\W*$",
    "network": r"(?i:true|yes|on)\b",
    "base": r"\S+:\S+$",
}
"""The keys that a paste would lose, each with how its value starts. `env: CartPole-v1` is RLlib's."""
_ADDED = re.compile(
    r"env:[\s{]+[A-Z_][A-Z0-9_]*:|limits:[\s{]+(?:cpus|cores|memory|shm|gpus):|as_of:|env\.[A-Z]"
)
"""What someone may add to the output of `pip freeze`, in the hope that it is read."""
_PICKING = {"python", "pip", "conda", "blas", "cuda", "as_of", "channels"}


@dataclass
class _Key:
    name: str
    line: int
    value: str
    below: list[str] = field(default_factory=list)

    @property
    def meant(self) -> str:
        """The key of an environment that it is, however it is misspelt."""
        return _meant(self.name.lower()[:50])

    @property
    def text(self) -> str:
        return "\n".join([self.value, *self.below])


def read(
    file: TextFile, *, extras: Sequence[str] = (), groups: Sequence[str] = ()
) -> Paste | list[KeySetting]:
    """`extras` and `groups` add to the main dependencies of a lock or project file."""
    choice = Choice(names(extras), names(groups))
    if paste := parse_dependency_file(file, choice):
        return paste
    first = next((line for line in file.text.split("\n") if line.split("#")[0].strip(" \t-")), "")
    is_foreign = _FOREIGN.search(textwrap.dedent(file.text)) or is_document(file.text)
    if _starts_own_file(first) and not is_foreign and "\n```" not in file.text:
        try:
            return _settings(file)
        except BadInput:
            # A version dump may start with `python:` too.
            is_named = file.path.suffix in (".yaml", ".yml", ".json")
            if is_named or not any(map(_is_dump, passages(file.text, file.label))):
                raise
    parts = passages(file.text, file.label)
    if key := next((key for part in parts if not is_document(part.text) for key in _telling(part)), None):
        try:
            return _settings(file)
        except BadInput as error:
            raise BadInput(
                error.what,
                f"{error.fix} It is read as an environment file, for `{key.name}` on line {key.line}."
                " If it is a paste, keep only its list of packages.",
            ) from None
    try:
        return parse_paste(file, parts, choice)
    except NoPackages:
        # A misspelt key or a fence gets a better message as an environment file.
        opening = _KEY.match(
            next((text for part in parts for _, text in part.lines if text.split("#")[0]), "")
        )
        # A failed `conda env export` leaves an empty .yml, which must not pass for the default environment.
        is_yaml = file.path.suffix == ".yaml" or (file.path.suffix == ".yml" and first)
        if is_foreign or not (is_yaml or (opening and get_close_matches(opening[1][:50], _ALL_KEYS))):
            raise
    return _settings(file)


def _settings(file: TextFile) -> list[KeySetting]:
    return read_settings(document(EnvironmentFile, file))


def _starts_own_file(line: str) -> bool:
    key = re.match(r"""[{\s]*["']?([\w.-]+)["']?[ \t]*:""", line)
    return key[1].split(".")[0] in _ALL_KEYS or key[1].startswith("x-") if key else line.strip() == "{"


@lru_cache(4096)
def _meant(name: str) -> str:
    head, dot, _ = name.partition(".")
    near = get_close_matches(head, EnvironmentFile.names(), n=1, cutoff=0.8)
    return near[0] + dot if near else ""


def _mappings(passage: Passage) -> Iterator[list[_Key]]:
    """The keys at each indentation, each with the lines directly under it."""
    by_indent: dict[int, list[_Key]] = defaultdict(list)
    above: list[tuple[int, _Key]] = []
    for number, line in passage.lines:
        if len(line) > LONGEST_LINE or not (text := re.sub(r"(?:^|\s)#.*", "", line).strip()):
            continue
        indent = len(line) - len(line.lstrip())
        # YAML lets a list's dashes stand under their key.
        while above and above[-1][0] >= indent + text.startswith("- "):
            above.pop()
        if above:
            above[-1][1].below.append(text)
        if match := _KEY.match(text):
            by_indent[indent].append(key := _Key(match[1], number, match[2]))
            above.append((indent, key))
    return iter(by_indent.values())


def _is_dump(passage: Passage) -> bool:
    return any(listing.packages for listing in read_labelled(passage))


def _telling(passage: Passage) -> Iterator[_Key]:
    """The keys that no paste would have."""
    added = []
    for siblings in _mappings(passage):
        yield from _telling_among(siblings)
        added += [key for key in siblings if _ADDED.match(f"{key.name}:{key.text}")]
    if added and (re.search(r"(?m)^[\w.-]+==\d", passage.text) or _is_dump(passage)):
        yield from added


def _telling_among(siblings: list[_Key]) -> Iterator[_Key]:
    """Issues say `Python: 3.11` and `Env:`, so capitals count for less."""
    own = {key.meant for key in siblings if key.name[0].islower()} - {""}
    in_any_case = {key.meant for key in siblings} - {""}
    is_conda = any(key.name == "dependencies" for key in siblings)
    tells: object
    for key in siblings:
        meant, text, is_lower = key.meant, key.text, key.name[0].islower()
        is_list = bool(re.match(r"[\[|&]|\n-\s", text))
        if is_conda:
            tells = is_lower and meant not in ("", "channels", "pip")
        elif meant in ("pip", "conda"):
            alone = in_any_case == {meant}
            tells = (is_list and is_lower) if alone else (is_list or (is_lower and _PIN.search(text)))
        elif meant in _SHAPES:
            has_shape = is_lower and re.match(_SHAPES[meant], text)
            tells = has_shape and (own & _PICKING - {meant} or _PIN.search(text))
        else:  # such as `packages`, in place of `pip`
            tells = own and re.fullmatch("[a-z_]+", key.name) and is_list and _PIN.search(text)
        if tells:
            yield key
