"""What `advise` may vary: a scenario's `vary` key, and the flags that add to it."""

import csv
import re
from collections.abc import Sequence
from dataclasses import replace

from packaging.utils import canonicalize_name
from pydantic import JsonValue

from envlag.config.nodes import Node, argument, check_key, shown, suggest
from envlag.config.settings import GROUPS, read_key
from envlag.config.values import read_boolean, read_count, read_param
from envlag.model.advice import DEVICE, THREADS, Searchable, Wishes, check_size
from envlag.model.environment import Environment, Limits
from envlag.model.errors import BadInput
from envlag.model.scenario import Scenario

_FORMS = "Write threads, env.NAME, params.NAME, limits.NAME, or args.NAME for a {NAME} in `--args`."


def read_searchables(node: Node, params: dict[str, JsonValue]) -> dict[str, Searchable]:
    found = {}
    for name, entry in node.mapping("`vary`", "vary: {workers: [1, 2, 4]}").items():
        if name in (THREADS, DEVICE):
            raise entry.key_error(f"`{name}` is a setting of every scenario", "Rename the parameter.")
        if name not in params:
            raise entry.key_error(
                f"`vary` names {shown(name)}, which has no default to start from",
                f"Add it to `params`. {suggest(name, params, 'parameters')}",
            )
        found[name] = _searchable(name, entry)
    return found


def _searchable(name: str, node: Node) -> Searchable:
    keys = node.value if isinstance(node.value, dict) else {"values": node}
    for key, each in keys.items():
        check_key(key, each, Searchable.model_fields, f"`vary.{name}`")
    keys = {key: each for key, each in keys.items() if not each.is_null}
    if "values" not in keys or not isinstance(keys["values"].value, tuple) or not keys["values"].value:
        raise node.key_error(f"`vary.{name}` has no list of values", f"Write it like `{name}: [1, 2, 4]`.")
    values = tuple(read_param(item, f"`vary.{name}`") for item in keys["values"].value)
    fields: dict[str, object] = {"values": values}
    if bound := keys.get("at_most"):
        fields["at_most"] = text = bound.text("`at_most`")
        if text not in ("cores", "gpus"):
            raise bound.error(f"`at_most` is {shown(text)}", "Write cores or gpus.")
        if not all(type(value) is int and value >= 0 for value in values):
            raise bound.key_error(f"`at_most` needs counts, and `{name}` has other values", "Remove one.")
    if needs := keys.get("needs"):
        packages = needs.mapping("`needs`", "needs: {tf: tensorflow}")
        for value, package in packages.items():
            check_key(value, package, list(map(str, values)), "`needs`, whose keys are the values")
        fields["needs"] = {value: canonicalize_name(each.text("`needs`")) for value, each in packages.items()}
    if flag := keys.get("changes_learning"):
        fields["changes_learning"] = read_boolean(flag, "`changes_learning`")
    return Searchable.model_validate(fields)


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
    if any(f"{{{slot}}}" in arg for arg in scenario.args):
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
    node = replace(argument(text), plain=True)
    if key == THREADS:
        return read_count(node, "`--vary threads`")
    if key.startswith("args."):
        return text
    (setting,) = read_key(key, node)
    value: JsonValue = None if setting.unset else setting.value
    return value
