"""One value of one axis: what it sets, and how it is written in a cell's name."""

import json
import os
from dataclasses import dataclass, replace
from pathlib import Path

from envlag.config.environments import environment_name, environment_settings
from envlag.config.locations import names_existing
from envlag.config.nodes import Node, shown
from envlag.config.settings import GROUPS, PACKAGES, Setting, check_setting_key, group_members, read_key
from envlag.model.logins import mask_logins
from envlag.model.quantities import exact_size
from envlag.model.secrets import mask_shapes, masked, masked_param

UNSET = "unset"
_LONGEST_LABEL = 48


@dataclass(frozen=True)
class Choice:
    key: str
    text: str
    """The same for every spelling of the value, so values are compared by it."""
    label: str
    """Its part of a cell's name."""
    settings: tuple[Setting, ...]


def read_axes(node: Node) -> dict[str, tuple[Node, ...]]:
    """Axis key -> its values, still unread, so that their number can be checked first."""
    axes: dict[str, tuple[Node, ...]] = {}
    for key, values in dotted(node.mapping("`axes`", "axes: {blas: [openblas, mkl]}")).items():
        if not values.items():
            raise values.key_error(f"axis `{key}` has no values", "List its values, or remove it.")
        if isinstance(values.value, str) and values.plain and ", " in values.value:
            raise values.error(
                f"axis `{key}` is the single value {shown(values.value)}",
                "Put brackets around several values, or quotes around one.",
            )
        axes[key] = values.items()
    return axes


def dotted(entries: dict[str, Node]) -> dict[str, Node]:
    """`env: {A: ...}` as `env.A: ...`, with every key checked."""
    flat: dict[str, Node] = {}
    for key, node in entries.items():
        members = {key: node}
        if key in GROUPS and isinstance(node.value, dict):
            members = {f"{key}.{name}": value for name, value in group_members(key, node).items()}
        for name, value in members.items():
            check_setting_key(name, value, also=("environment",))
            if name in flat:
                raise value.key_error(f"`{name}` is given twice", "Keep one of them.")
            flat[name] = value
    return flat


def read_choice(key: str, node: Node) -> Choice:
    settings = environment_settings(node) if key == "environment" else read_key(key, node)
    if node.is_null and "." in key:
        settings = [replace(setting, unset=True) for setting in settings]
    if key == "environment" and isinstance(node.value, str) and not node.is_null:
        text = _text(settings[0]) if names_existing(node.value) else _relative(node)
        label = environment_name(node.value)
    elif key in (*GROUPS, "environment"):
        ordered = sorted(settings, key=lambda setting: setting.key)
        text = " ".join(f"{each.key.removeprefix(f'{key}.')}={_text(each)}" for each in ordered) or UNSET
        label = "+".join(map(_label, settings)) or f"{key}={UNSET}"
    else:
        text, label = _text(settings[0]), _label(settings[0])
    label = "".join(label.split())
    if len(label) > _LONGEST_LABEL:
        label = f"{label[: _LONGEST_LABEL - 18]}..{label[-16:]}"
    return Choice(key, mask_logins(text), label, tuple(settings))


def short_key(key: str) -> str:
    return key.partition(".")[2] or key


def _relative(node: Node) -> str:
    return os.path.relpath(node.path(node.text("`environment`")), node.folder)


def _text(setting: Setting) -> str:
    key, value = setting.key, setting.value
    if setting.unset or value == ():
        return UNSET
    if key in PACKAGES:
        return " ".join(sorted(wanted.canonical for wanted in value))
    if key in ("limits.memory", "limits.shm"):
        return exact_size(value)
    if key == "mounts":
        return " ".join(f"{host}:{target}" for host, target in sorted(value.items())) or UNSET
    if isinstance(value, tuple):
        return " ".join(value)
    if isinstance(value, float):
        return repr(value).removesuffix(".0")
    if value is None or isinstance(value, bool | list | dict) or value in ("", UNSET):
        return json.dumps(value, sort_keys=True, separators=(",", ":"), ensure_ascii=False)
    return str(value)


def _label(setting: Setting) -> str:
    key, text = setting.key, _text(setting)
    if text != UNSET:
        if key == "blas":
            return text
        if key == "existing":
            return environment_name(text)
        if key in PACKAGES:
            return "+".join(Path(mask_shapes(wanted.canonical)).name for wanted in setting.value)
        if key == "mounts":
            text = "+".join(Path(host).name for host in setting.value)
        elif key.startswith("params."):
            text = _text(replace(setting, value=masked_param(short_key(key), setting.value)))
        else:
            text = masked(short_key(key), text)
    return f"{short_key(key)}={text}"
