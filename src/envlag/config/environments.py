"""ENV -> environment, what it holds, and back to a file."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import yaml

from envlag.config import environment_or_paste
from envlag.config.files import FORMAT, without_format
from envlag.config.locations import existing_name, is_prefix, names_existing, refuse_bare_interpreter
from envlag.config.pasted import OLDEST_PYTHON, PasteTranslation
from envlag.config.projects import read_project
from envlag.config.requirements import read_pip
from envlag.config.settings import KeySetting, build_environment, read_settings
from envlag.config.values import core_value
from envlag.model.environment import Environment
from envlag.model.errors import BadInput
from envlag.model.quantities import exact_size
from envlag.model.secrets import Secrets
from envlag.pastes import conda_lines, pip_lines
from envlag.pastes.clues import Clues, usual_python
from envlag.pastes.documents import KINDS, is_document
from envlag.pastes.paste import Listed, Paste
from envlag.text.files import read_text
from envlag.text.nodes import YamlNode, argument

_ENV = "an environment file, a paste, the folder of a project or a venv, `image:TAG` or `python:PATH`"
_NOT_FOR_SHARING = "# This file holds values that look secret. Take them out before you share it.\n"


def load_environment(text: str, *, trust_paste: bool = False) -> Environment:
    """`text` is any ENV."""
    return load_with_paste(text, trust_paste=trust_paste)[0]


def load_with_paste(text: str, *, trust_paste: bool = False) -> tuple[Environment, Paste | None]:
    return EnvironmentReader(trust_paste).load(text)


@dataclass(frozen=True)
class EnvironmentReader:
    trusts_pastes: bool = False
    extras: Sequence[str] = ()
    groups: Sequence[str] = ()
    cpu_builds: bool = False
    """These three hold for each environment that has a use for them."""

    def load(self, text: str) -> tuple[Environment, Paste | None]:
        """Both from one reading, since a pipe can be read only once."""
        settings, paste = self.read(argument(text))
        return self.build(settings), paste

    def build(self, settings: Iterable[KeySetting]) -> Environment:
        environment = build_environment(settings)
        return (
            environment.but(cpu_builds=True) if self.cpu_builds and not environment.existing else environment
        )

    def check_used(self, environments: Sequence[Environment]) -> None:
        """A flag that no side heeds would change nothing, in silence."""
        forms = {form for each in environments if each.paste for form in each.paste.forms}
        offered = any(each.is_project for each in environments) or forms & {kind.form for kind in KINDS}
        if (self.extras or self.groups) and not offered:
            raise BadInput(
                f"`--{'extra' if self.extras else 'group'}` is for a project, a pyproject.toml or a lock"
                " file, and there is none here.",
                "Leave it out.",
            )
        if self.cpu_builds and not any(each.cpu_builds for each in environments):
            raise BadInput(
                "`--cpu-builds` has no use here: nothing is installed in an image or a venv.", "Leave it out."
            )

    def read(self, node: YamlNode) -> tuple[list[KeySetting], Paste | None]:
        """An ENV, or an environment written out inside a matrix."""
        if not isinstance(node.value, str) or node.is_null:
            entries = without_format(node.mapping('environment: {python: "3.11"}'))
            return self.keys(node.holding(entries)), None
        if node.value.startswith("git:"):
            raise node.error(
                f"{node.value} is a commit, which only `compare` and `why` take as a side",
                "Give the project's folder, or an environment file.",
            )
        if names_existing(node.value):
            return self.keys(node.holding({"existing": replace(node, key="existing")})), None
        if node.value.strip() and os.path.isdir(folder := node.path(node.text())):
            if is_prefix(folder):
                return self.read(node.part(f"python:{folder}"))
            return read_project(node, self.extras, self.groups)
        refuse_bare_interpreter(node, node.value)
        file = read_text(node, _ENV, "5 MB")
        if (self.extras or self.groups) and is_document(file.text):
            found = environment_or_paste.read(file, extras=self.extras, groups=self.groups)
        else:
            found = environment_or_paste.read(file)
        if isinstance(found, Paste):
            whole = YamlNode("", file.path.parent, file.label)
            return PasteTranslation(found, whole, self.trusts_pastes).settings(), found
        return self._vouched(found), None

    def keys(self, node: YamlNode) -> list[KeySetting]:
        return self._vouched(read_settings(node))

    def _vouched(self, settings: list[KeySetting]) -> list[KeySetting]:
        """Trust also covers a file that envlag wrote from a paste."""
        return [
            replace(each, value=each.value.but(trusted=True))
            if self.trusts_pastes and each.key == "paste" and each.value
            else each
            for each in settings
        ]


def environment_name(text: str, folder: Path | None = None) -> str:
    """A short name for ENV's cell. Two different ENVs may get the same one."""
    if names_existing(text):
        return existing_name(text)
    path = Path(os.path.abspath((folder or Path()) / os.path.expanduser(text)))
    return path.name or "root" if os.path.isdir(path) else path.stem


@dataclass(frozen=True)
class EnvironmentSummary:
    """As far as the environment's own text tells."""

    python: str | None
    blas: str | None
    cuda: str | None
    packages: dict[str, str | None]
    """Normalised name -> version. A paste's are all here, those that are left out too."""
    warnings: tuple[str, ...]


def summarise(environment: Environment) -> EnvironmentSummary:
    paste = environment.paste
    pasted = {each.spec for each in paste.packages} if paste else set()
    own = [
        package for text in environment.conda if text not in pasted if (package := conda_lines.spec(0, text))
    ]
    own += [_from_pip(text) for text in environment.pip if text not in pasted]
    # Where conda and pip both hold a package, pip's is the one imported.
    listed = sorted(
        paste.packages if paste else (), key=lambda each: (each.version is not None, not each.conda)
    )
    versions = {each.name: each.version for each in listed} | {each.name: each.version for each in own}
    python = environment.python
    if paste and paste.python and python == OLDEST_PYTHON:
        python = paste.python  # a warning tells of its stand-in
    clues = Clues(own, (), "")
    warnings = paste.warnings if paste else ()
    if environment.existing:
        warnings += (
            f"{environment.existing} is not looked into here. `envlag capture` lists what it holds.",
        )
    return EnvironmentSummary(
        python=python or versions.get("python") or usual_python(paste.requires_python if paste else ""),
        blas=environment.blas or clues.blas(None, from_wheels=True),
        cuda=environment.cuda or clues.cuda(),
        packages=dict(sorted(versions.items())),
        warnings=warnings,
    )


def _from_pip(text: str) -> Listed:
    found = pip_lines.requirement(0, text)
    return (
        found if found and found.name else Listed(read_pip(argument(text))[0].package, None, 0, "pip", text)
    )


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
    warning = _NOT_FOR_SHARING if Secrets.of([environment.but(pass_env=())]).spellings else ""
    return warning + yaml.dump(fields, Dumper=_Dumper, sort_keys=False, width=1_000_000)


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True


def _represent_text(dumper: _Dumper, text: str) -> yaml.ScalarNode:
    # PyYAML quotes what YAML 1.1 would misread, which leaves out `1e3` and `09`.
    style = None if isinstance(core_value(text), str) else "'"
    return dumper.represent_scalar("tag:yaml.org,2002:str", text, style)


_Dumper.add_representer(str, _represent_text)
