"""An environment's keys, read one by one, then laid over each other to make the environment."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any

from envlag.config import hosts, locations, paste_records, requirements, values
from envlag.config.nodes import Node, check_key, shown
from envlag.config.requirements import Wanted
from envlag.model.environment import Environment

GROUPS = ("env", "limits", "params")
"""Keys whose members are set one at a time, as `env.NAME`."""
PACKAGES = ("conda", "pip")

_Reader = Callable[[Node, str], Any]
_READERS: dict[str, _Reader] = {
    "existing": locations.read_existing,
    "python": values.read_python,
    "as_of": values.read_date,
    "blas": values.read_blas,
    "cuda": values.read_cuda,
    "conda": requirements.read_conda,
    "pip": requirements.read_pip,
    "base": locations.read_image,
    "channels": requirements.read_channels,
    "indexes": requirements.read_indexes,
    "mounts": locations.read_mounts,
    "network": values.read_boolean,
    "host": hosts.read_host,
    "paste": paste_records.read_record,
}
_LIMITS: dict[str, _Reader] = {
    "cpus": values.read_cpus,
    "cores": values.read_count,
    "memory": values.read_memory,
    "shm": values.read_size,
    "gpus": partial(values.read_count, least=0),
}
KEYS = (*_READERS, *GROUPS)
_PICK_PACKAGES = ("python", "as_of", "blas", "cuda", "conda", "pip", "base", "channels", "indexes")
_SAID_BY_CONDA = {"python": "python", "cuda-version": "cuda"}
_BLAS_SWITCHES = ("blas", "libblas", "libcblas", "liblapack", "liblapacke")


@dataclass(frozen=True)
class Setting:
    key: str
    """Dotted for a member of a group."""
    value: Any
    node: Node
    unset: bool = False
    """Apart from `value`, since a parameter may be null."""


def read_settings(entries: dict[str, Node]) -> list[Setting]:
    settings: dict[str, Setting] = {}
    for key, node in entries.items():
        for setting in read_key(key, node):
            if settings.setdefault(setting.key, setting) is not setting:
                raise setting.node.key_error(f"`{setting.key}` is given twice", "Keep one of them.")
    return list(settings.values())


def check_setting_key(key: str, node: Node, also: tuple[str, ...] = ()) -> None:
    group, dot, member = key.partition(".")
    if dot and group == "limits":
        check_key(member, node, _LIMITS, "`limits`")
    elif dot and group == "env":
        if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", member):
            raise node.key_error(
                f"{shown(member)} is not the name of a variable",
                "Write `NAME: value`, with only letters, digits and _ in the name.",
            )
    elif dot and group != "params" and member:
        check_key(key, node, [f"{name}.{member}" for name in GROUPS], "an environment")
    elif key in _LIMITS or (re.fullmatch(r"[A-Z][A-Z0-9_]+", key) and key.lower() not in KEYS + also):
        group = "limits" if key in _LIMITS else "env"
        raise node.key_error(
            f"`{key}` is not a key of an environment", f"Put it under `{group}:`, or write `{group}.{key}`."
        )
    elif not (group == "params" and dot):
        check_key(key, node, KEYS + also, "an environment")


def read_key(key: str, node: Node) -> list[Setting]:
    if key in GROUPS:
        members = group_members(key, node)
        return read_settings({f"{key}.{name}": value for name, value in members.items()})
    check_setting_key(key, node)
    group, _, member = key.partition(".")
    label = f"`{key}`"
    if group == "params":
        return [Setting(key, values.read_param(node, label), node)]
    if group == "env":
        return [Setting(key, node.verbatim(label), node, unset=node.is_null)]
    if key in PACKAGES:
        return [Setting(key, _READERS[key](node, label), node)]
    if node.is_null or node.value == "":
        return [Setting(key, None, node, unset=True)]
    value = (_LIMITS[member] if group == "limits" else _READERS[key])(node, label)
    return [Setting(key, value, node, unset=value is None)]


def group_members(group: str, node: Node) -> dict[str, Node]:
    if group == "env" and not isinstance(node.value, dict):
        return _assignments(node)
    example = {"env": "OMP_NUM_THREADS: 1", "limits": "memory: 4g", "params": "steps: 100"}[group]
    members = node.mapping(f"`{group}`", f"{group}: {{{example}}}")
    for name, value in members.items():
        values.check_has_value(name, value)
        if group == "env" and value.plain and value.value == "":
            raise value.key_error(
                f"variable {shown(name)} has no value",
                'Write "" to set it to nothing, or remove it. Quote a value that holds a comma.',
            )
    return members


def _assignments(node: Node) -> dict[str, Node]:
    """Variables as a list of `NAME=value`, as Docker takes them."""
    members: dict[str, Node] = {}
    for item in node.filled():
        if isinstance(item.value, str) and "=" in item.value:
            name, _, value = item.value.partition("=")
            if re.search(r"\s[A-Z_][A-Z0-9_]*=|^[\"']", value):
                raise item.error(
                    f"{shown(item.value)} is written for a shell", "Write one `NAME: value` per line."
                )
            pairs = {name: item.part(value)}
        else:
            item.mapping("`env`", "env: {OMP_NUM_THREADS: 1}")
            pairs = group_members("env", item) if item.value else {}
        if repeated := pairs.keys() & members.keys():
            raise item.error(f"variable {shown(min(repeated))} is repeated", "Keep one of them.")
        members |= pairs
    return members


def build_environment(settings: Iterable[Setting]) -> Environment:
    """A later setting replaces an earlier one, but packages add up."""
    final: dict[str, Setting] = {}
    for setting in settings:
        if setting.key in PACKAGES and setting.key in final:
            replaced = {wanted.package for wanted in setting.value}
            kept = tuple(wanted for wanted in final[setting.key].value if wanted.package not in replaced)
            setting = Setting(setting.key, kept + setting.value, setting.node)
        if setting.unset:
            final.pop(setting.key, None)
        else:
            final[setting.key] = setting
    _check_agreement(final)
    fields: dict[str, Any] = {}
    for key, setting in final.items():
        group, dot, member = key.partition(".")
        if dot:
            fields.setdefault(group, {})[member] = setting.value
        else:
            fields[key] = tuple(each.text for each in setting.value) if key in PACKAGES else setting.value
    return Environment(**fields)


def _check_agreement(final: dict[str, Setting]) -> None:
    for key in _PICK_PACKAGES if "existing" in final else ():
        if key in final and final[key].value:
            raise final[key].node.key_error(
                f"`{key}` cannot go with `existing`: nothing is installed in {final['existing'].value}",
                "Remove one of them. `existing` goes with env, limits, params, mounts and network.",
            )
    conda: tuple[Wanted, ...] = final["conda"].value if "conda" in final else ()
    for wanted in conda:
        picks_blas = wanted.package in _BLAS_SWITCHES and wanted.build not in (None, "*")
        key = "blas" if picks_blas else _SAID_BY_CONDA.get(wanted.package, "")
        if key in final:
            raise wanted.node.error(
                f"`{key}` is given twice: as `{key}: {final[key].value}`,"
                f" and as {shown(wanted.text)} under `conda`",
                f"Keep `{key}:`, and remove {shown(wanted.text)}.",
            )
