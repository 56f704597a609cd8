"""What looks like a secret: a value by its setting's name, or any text by its shape."""

import json
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from urllib.parse import quote, unquote

from pydantic import JsonValue

from envlag.model.environment import Environment
from envlag.model.errors import BadInput
from envlag.model.logins import mask_logins, passwords
from envlag.model.scenario import Scenario

MASK = "***"
_SHORTEST_SOUGHT = 6  # a shorter value turns up in other text by chance

_WORD_BREAK = re.compile(r"[^A-Za-z0-9]+|(?<=[a-z])(?=[A-Z])")
_SECRET_WORD = re.compile(
    r"[a-z]*(?:token|secret|password|passwd|passphrase|pwd|(?:api|access|account|private|secret)key)\d*"
    r"|pass|pw|pat|credentials?|creds|auth|authorization|cookie|dsn|webhook"
)
_PLAIN_NAME = re.compile(r"(?:\w*_)?(?:(?:bos|eos|pad|unk|sep|cls|mask)_token|auth_(?:mode|type|method))")
_KINDS_OF_KEY = frozenset({"api", "access", "private", "license", "encryption", "signing", "master", "ssh"})
_NUMBER_OR_SWITCH = re.compile(r"\d{0,7}|-?\d{1,7}\.\d+|(?i:true|false|yes|no|on|off|null|none)")

_ISSUED = re.compile(
    r"(?<![A-Za-z0-9])(?:"
    r"(?:gh[pousr]_|hf_|npm_|[sr]k_(?:live|test)_)[A-Za-z0-9]{20,}|github_pat_\w{20,}"
    r"|(?:glpat-|pypi-|sk-|xox[abeprs]-|AIza)(?=[\w-]{0,60}[A-Z])[\w-]{20,}"
    r"|A[KS]IA[A-Z0-9]{16}"
    r"|eyJ[\w-]{8,2000}\.eyJ[\w-]{8,}\.[\w-]*"
    r"|(?<=Bearer )[\w.~+/=-]{16,}|(?<=Authorization: Basic )[\w+/=]+"
    r")|-----BEGIN [A-Z ]*PRIVATE KEY-----(?:[\w+/=\s:,\\]|-(?!----))*(?:-----END [A-Z ]*-----)?",
    re.ASCII,
)
# Prose and quoted source say `token: ...` too, so the value must be in quotes or hold a digit.
_ASSIGNED = re.compile(
    r"""((?:token|secret|passw(?:or)?d|(?:api|access|account|private|secret)[_-]?key|credential|signature"""
    r"""|[?&]sig|pwd(?!\W{1,4}/))"""
    r"""["']? ?[=:] ?["']?)(?!\*\*\*[-+:.])"""  # what follows a mask tells two cells apart
    r"""(?:(?<=["'])[^\s"']{6,}(?=["'])|(?=[^\s"'&,;]{0,60}\d)(?![\d.]{1,12}(?![\w+/-]))"""
    r"""[^\s"'`&,;()\[\]{}]{6,})""",
    re.IGNORECASE,
)
# One setting of a connection string or of an address's query.
_PAIR = re.compile(
    r"""(?<=[;?&])([\w.-]{1,40}+)=([^\s;&"'`*]+)|(?<![\w.=-])([\w.-]{1,40}+)=([^\s;&"'`*]{1,200}+)(?=;\w)"""
)


def is_secret(name: str, value: str) -> bool:
    """A switch or a count is none, whatever its name: TOKEN_LIMIT=4. Nor is a word: sort_key=size."""
    if _NUMBER_OR_SWITCH.fullmatch(value) or (name in ("PWD", "OLDPWD") and value.startswith("/")):
        return False
    words = [word.lower() for word in _WORD_BREAK.split(name)]
    if _PLAIN_NAME.fullmatch("_".join(words)):
        return False
    if any(map(_SECRET_WORD.fullmatch, words)):
        return True
    return "key" in words and not (_KINDS_OF_KEY.isdisjoint(words) and re.fullmatch("[a-z_]{1,11}", value))


def mask_shapes(text: str) -> str:
    """Logins, the tokens of well-known services, private keys, and the like of `password=...`."""
    text = _ISSUED.sub(MASK, mask_logins(text))
    return _ASSIGNED.sub(rf"\1{MASK}", _PAIR.sub(_masked_pair, text) if "=" in text else text)


def _pair(match: re.Match[str]) -> tuple[str, str]:
    return match[1] or match[3], match[2] or match[4]


def _masked_pair(match: re.Match[str]) -> str:
    name, value = _pair(match)
    return f"{name}={MASK}" if is_secret(name, value) else match[0]


def masked(name: str, value: str) -> str:
    return MASK if is_secret(name, value) else mask_shapes(value)


def masked_param(name: str, value: JsonValue) -> JsonValue:
    """What is not secret in a list or a mapping stays."""
    if isinstance(value, list):
        return [masked_param(name, item) for item in value]
    if isinstance(value, dict):
        return {key: masked_param(f"{name}.{key}", item) for key, item in value.items()}
    if isinstance(value, str):
        return masked(name, value)
    return MASK if isinstance(value, int) and is_secret(name, json.dumps(value)) else value


def masked_args(args: Sequence[str]) -> tuple[str, ...]:
    return tuple(head + masked(name, value) for head, name, value in _named_args(args))


def passed(environment: Environment) -> dict[str, str]:
    """The host's values for its `pass_env`."""
    if unset := [name for name in environment.pass_env if name not in os.environ]:
        raise BadInput(
            f"`pass_env` names {', '.join(unset)}, which this host has not set.",
            f"Export {'each' if unset[1:] else 'it'} before you run envlag, or take it out of `pass_env`.",
        )
    return {name: os.environ[name] for name in environment.pass_env}


@dataclass(frozen=True)
class Secrets:
    """Those that a trial is given, to be found wherever its output repeats them."""

    spellings: tuple[str, ...]
    """Longest first."""

    @staticmethod
    def of(environments: Iterable[Environment], scenarios: Iterable[Scenario] = ()) -> "Secrets":
        settings: set[tuple[str, str]] = set()
        values: set[str] = set()
        for environment in environments:
            values.update(os.environ.get(name, "") for name in environment.pass_env)
            settings.update(environment.env.items(), _leaves("", environment.params))
            addresses = (*environment.indexes, *environment.channels, *environment.pip)
            settings.update(("", text) for text in addresses if "://" in text)
        for scenario in scenarios:
            settings.update(_leaves("", scenario.params), (each[1:] for each in _named_args(scenario.words)))
        settings |= {("", value) for value in values}
        settings |= {_pair(match) for _, value in settings for match in _PAIR.finditer(value)}
        values |= {value for name, value in settings if is_secret(name, value)}
        values |= {
            each for _, value in settings for found in passwords(value) for each in (found, unquote(found))
        }
        spellings = {each for value in values for each in _spellings(value) if len(each) >= _SHORTEST_SOUGHT}
        return Secrets(tuple(sorted(spellings, key=lambda each: (-len(each), each))))

    def mask(self, text: str) -> str:
        """Other secrets too, where their shape gives them away."""
        for spelling in self.spellings:
            text = text.replace(spelling, MASK)
        return mask_shapes(text)


def _named_args(args: Sequence[str]) -> Iterator[tuple[str, str, str]]:
    """What precedes each one's value, the value's name, and the value: `--a V`, `--a=V` or `a=V`."""
    flag = ""
    for arg in args:
        name, equals, value = arg.partition("=")
        if not arg.startswith("--") and is_secret(flag, arg):
            yield "", flag, arg
        else:
            yield (
                (name + equals, name, value) if re.fullmatch(r"[\w.+-]+", name) and equals else ("", "", arg)
            )
        flag = arg if arg.startswith("-") and not equals else ""


def _leaves(name: str, value: JsonValue) -> Iterator[tuple[str, str]]:
    if isinstance(value, list):
        for item in value:
            yield from _leaves(name, item)
    elif isinstance(value, dict):
        for key, item in value.items():
            yield from _leaves(f"{name}.{key}", item)
    elif isinstance(value, str | int):
        yield name, str(value)


def _spellings(value: str) -> Iterator[str]:
    """As `print`, a traceback, JSON and an address have it. A log's end may hold only some of its lines."""
    yield from (value, repr(value)[1:-1], json.dumps(value)[1:-1], quote(os.fsencode(value), safe=""))
    yield from map(str.strip, value.splitlines())
