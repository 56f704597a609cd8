"""An environment's keys, one by one, so that a matrix can lay them over each other."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

from envlag.config import values
from envlag.config.files import GROUPS, EnvironmentFile
from envlag.config.requirements import PackageItem
from envlag.model.environment import Environment
from envlag.text.nodes import YamlNode, shown

PACKAGES = ("conda", "pip")
_PICK_PACKAGES = ("python", "as_of", "blas", "cuda", "cpu_builds", *PACKAGES, "base", "channels", "indexes")
_SAID_BY_CONDA = {"python": "python", "cuda-version": "cuda"}
_BLAS_SWITCHES = ("blas", "libblas", "libcblas", "liblapack", "liblapacke")


@dataclass(frozen=True)
class KeySetting:
    key: str
    """Dotted for a member of a group."""
    value: Any
    node: YamlNode
    unset: bool = False
    """Apart from `value`, since a parameter may be null."""


def read_settings(node: YamlNode) -> list[KeySetting]:
    """In the order typed, which is the order in a cell's name."""
    flat = dotted(node.mapping())
    nested: dict[str, YamlNode] = {}
    for key, value in flat.items():
        group, member = _split(key)
        if member is None:
            nested[key] = value
        else:
            nested.setdefault(group, value.holding({})).mapping()[member] = value
    file = EnvironmentFile.model_validate(node.holding(nested))
    settings = []
    for key, value in flat.items():
        group, member = _split(key)
        found = getattr(file, group)
        if member is not None:
            found = getattr(found, member) if group == "limits" else found[member]
        settings.append(KeySetting(key, found, value, unset=found is None and group != "params"))
    return settings


def dotted(entries: dict[str, YamlNode], *, are_axes: bool = False) -> dict[str, YamlNode]:
    """`env: {A: ...}` as `env.A: ...`. An axis that is a list of whole groups stays as it is."""
    flat: dict[str, YamlNode] = {}
    for key, node in entries.items():
        members = {key: node}
        if key in GROUPS and (isinstance(node.value, dict) or not are_axes):
            found = values.variables(node) if key == "env" else values.members(node)
            members = {f"{key}.{name}": replace(value, key=f"{key}.{name}") for name, value in found.items()}
        for name, value in members.items():
            if flat.setdefault(name, value) is not value:
                raise value.key_error(f"{shown(name)} is given twice", "Keep one of them.")
    return flat


def _split(key: str) -> tuple[str, str | None]:
    group, dot, member = key.partition(".")
    return (group, member) if dot and group in GROUPS else (key, None)


def build_environment(settings: Iterable[KeySetting]) -> Environment:
    """A later setting replaces an earlier one, but packages add up."""
    final: dict[str, KeySetting] = {}
    for setting in settings:
        if setting.key in PACKAGES and setting.key in final:
            replaced = {wanted.package for wanted in setting.value}
            kept = tuple(wanted for wanted in final[setting.key].value if wanted.package not in replaced)
            setting = KeySetting(setting.key, kept + setting.value, setting.node)
        if setting.unset:
            final.pop(setting.key, None)
        else:
            final[setting.key] = setting
    _check_agreement(final)
    fields: dict[str, Any] = {}
    for key, setting in final.items():
        group, member = _split(key)
        if member is not None:
            fields.setdefault(group, {})[member] = setting.value
        else:
            fields[key] = tuple(each.text for each in setting.value) if key in PACKAGES else setting.value
    return Environment(**fields)


def _check_agreement(final: dict[str, KeySetting]) -> None:
    for key in _PICK_PACKAGES if "existing" in final else ():
        if key in final and final[key].value:
            raise final[key].node.key_error(
                f"`{key}` cannot go with `existing`: nothing is installed in {final['existing'].value}",
                "Remove one of them. `existing` goes with apt, env, pass_env, limits, params, mounts and"
                " network.",
            )
    given = {key: setting.value for key, setting in final.items() if setting.value}
    is_image = "base" in given or ("existing" in given and given["existing"].kind in ("image", "dockerfile"))
    if "apt" in given and not is_image:
        raise final["apt"].node.key_error(
            "`apt` needs an image that has apt",
            "Add the like of `base: debian:12`, or `existing: image:TAG`.",
        )
    if "pass_env" in given and "paste" in given and not given["paste"].trusted:
        raise final["pass_env"].node.key_error(
            "`pass_env` would give this host's variables to a paste", "Remove it, or pass `--trust-paste`."
        )
    conda: tuple[PackageItem, ...] = final["conda"].value if "conda" in final else ()
    for wanted in conda:
        picks_blas = wanted.package in _BLAS_SWITCHES and wanted.build not in (None, "*")
        key = "blas" if picks_blas else _SAID_BY_CONDA.get(wanted.package, "")
        if key in final:
            raise wanted.node.error(
                f"`{key}` is given twice: as `{key}: {final[key].value}`,"
                f" and as {shown(wanted.text)} under `conda`",
                f"Keep `{key}:`, and remove {shown(wanted.text)}.",
            )
