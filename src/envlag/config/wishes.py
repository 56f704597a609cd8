"""`--vary` and `--keep`: what the command line asks of `advise`."""

import csv
import re
from collections.abc import Sequence
from dataclasses import replace

from pydantic import JsonValue

from envlag.config import values
from envlag.config.files import GROUPS
from envlag.config.keys import read_value
from envlag.config.settings import read_settings
from envlag.model.advice import DEVICE, THREADS, Wishes, check_size
from envlag.model.environment import Environment, Limits
from envlag.model.errors import BadInput
from envlag.model.scenario import Scenario
from envlag.text.nodes import argument, shown, suggest

_FORMS = "Write threads, env.NAME, params.NAME, limits.NAME, or args.NAME for a {NAME} in `--args`."


def read_wishes(
    vary: Sequence[str],
    keep: Sequence[str],
    change_learning: bool,
    scenario: Scenario,
    environment: Environment,
) -> Wishes:
    varied: dict[str, tuple[JsonValue, ...]] = {}
    for text in vary:
        name, _, listed = (part.strip() for part in text.partition("="))
        if not name or not listed or not text.isprintable():
            raise BadInput(f"`--vary` cannot be {shown(text)}.", "Write it like `--vary workers=1,2,4`.")
        key = _key(name, scenario, environment)
        if key in varied:
            raise BadInput(f"`--vary` names {shown(name)} twice.", "Give all its values at once.")
        offer = scenario.vary.get(key.removeprefix("params.")) if key.startswith("params.") else None
        read_as = "limits.gpus" if offer and offer.at_most == "gpus" else key
        varied[key] = tuple(
            _value(read_as, each) for each in next(csv.reader([listed], skipinitialspace=True))
        )
    kept = tuple(dict.fromkeys(name.strip() for text in keep for name in text.split(",")))
    known = (*scenario.vary, THREADS, DEVICE)
    for name in kept:
        if name not in known:
            raise BadInput(f"`--keep` cannot be {shown(name)}.", suggest(name, known, "settings"))
        if varied.keys() & {name, f"params.{name}"}:
            raise BadInput(f"`{name}` is given to both `--vary` and `--keep`.", "Keep one of them.")
    check_size(map(len, varied.values()))
    return Wishes(vary=varied, keep=kept, change_learning=change_learning)


def _key(name: str, scenario: Scenario, environment: Environment) -> str:
    group, dot, member = name.partition(".")
    params = scenario.params | environment.params
    if dot and member and group in GROUPS:
        return name
    slot = member if group == "args" else name
    if any(f"{{{slot}}}" in arg for arg in scenario.words):
        return f"args.{slot}"
    if dot and group == "args":
        raise BadInput(
            f"`--vary {name}` has nowhere to go: the script's arguments hold no {{{member}}}.",
            f'Write it like `--args "--{member} {{{member}}}"`.',
        )
    if name in params:
        return f"params.{name}"
    if name == THREADS:
        return name
    if name in Limits.model_fields:
        return f"limits.{name}"
    if re.fullmatch(r"[A-Z][A-Z0-9_]*", name):
        return f"env.{name}"
    known = suggest(name, [THREADS, *params, *Limits.model_fields], "names that need no prefix")
    raise BadInput(f"`--vary` does not know what {shown(name)} is.", f"{_FORMS} {known}")


def _value(key: str, text: str) -> JsonValue:
    if not (text := text.strip()):
        raise BadInput(f"`--vary {key}` has an empty value.", "Remove the extra comma. `null` unsets.")
    node = replace(argument(text, flag=f"--vary {key}"), plain=True)
    if key == THREADS:
        return read_value(values.count, node)
    if key.startswith("args."):
        return text
    (setting,) = read_settings(node.holding({key: node}))
    value: JsonValue = None if setting.unset else setting.value
    return value
