"""ENV -> environment, and back to a file."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import yaml

from envlag.config.documents import FORMAT, read_document, read_text, take_format
from envlag.config.locations import existing_name, names_existing, refuse_bare_interpreter
from envlag.config.nodes import Node, argument
from envlag.config.settings import Setting, build_environment, read_key, read_settings
from envlag.config.values import core_value
from envlag.model.environment import Environment
from envlag.model.quantities import exact_size
from envlag.model.secrets import Secrets
from envlag.pastes.paste import Paste
from envlag.pastes.reading import parse_paste
from envlag.pastes.translation import paste_settings

_NOT_FOR_SHARING = "# This file holds values that look secret. Take them out before you share it.\n"


def load_environment(text: str, *, trust_paste: bool = False) -> Environment:
    """`text` is an environment file, a paste, `image:TAG` or `python:PATH`."""
    return load_with_paste(text, trust_paste=trust_paste)[0]


def load_with_paste(text: str, *, trust_paste: bool = False) -> tuple[Environment, Paste | None]:
    """Both from one reading, since a pipe can be read only once."""
    settings, paste = _read(argument(text, trusts_pastes=trust_paste))
    return build_environment(settings), paste


def environment_settings(node: Node) -> list[Setting]:
    """The settings of an ENV, or of an environment written out inside a matrix."""
    return _read(node)[0]


def _read(node: Node) -> tuple[list[Setting], Paste | None]:
    if isinstance(node.value, str) and not node.is_null:
        if names_existing(node.value):
            return read_key("existing", node), None
        refuse_bare_interpreter(node, node.value)
        file = read_text(node, "an environment")
        if paste := parse_paste(file.text, file.label, file.path):
            whole = replace(node, place=f"{file.label}:1", folder=file.path.parent)
            return paste_settings(paste, whole), paste
        node = read_document(node, "an environment", file)
    entries = dict(node.mapping("`environment`", 'environment: {python: "3.11"}'))
    take_format(entries)
    return read_settings(entries), None


def environment_name(text: str) -> str:
    """A short name for ENV's cell. Two different ENVs may get the same one."""
    return existing_name(text) if names_existing(text) else Path(text).stem


def dump_environment(environment: Environment) -> str:
    """YAML that loads back equal from any folder, since every path in an environment is absolute."""
    fields: dict[str, Any] = {"format": FORMAT} | environment.model_dump(exclude_defaults=True)
    if environment.existing:
        fields["existing"] = str(environment.existing)
    if environment.paste:
        fields["paste"] = {"trusted": environment.paste.trusted} | fields["paste"]
    for sizes in (fields.get("limits", {}), fields.get("host", {})):
        for name in sizes.keys() & {"memory", "shm"}:
            spelled = exact_size(sizes[name])
            sizes[name] = f"{spelled}b" if spelled.isdigit() else spelled
    warning = _NOT_FOR_SHARING if Secrets.of([environment]).spellings else ""
    return warning + yaml.dump(fields, Dumper=_Dumper, sort_keys=False, width=1_000_000)


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True


def _represent_text(dumper: _Dumper, text: str) -> yaml.ScalarNode:
    # PyYAML quotes what YAML 1.1 would misread, which leaves out `1e3` and `09`.
    style = None if isinstance(core_value(text), str) else "'"
    return dumper.represent_scalar("tag:yaml.org,2002:str", text, style)


_Dumper.add_representer(str, _represent_text)
