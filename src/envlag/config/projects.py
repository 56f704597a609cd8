"""A project's folder -> the settings of its environment: its dependencies, and the project itself.

The project is installed if it has a `[build-system]` or a setup.py, or has src/ or scripts and no uv.lock.
`package = false` and `package-mode = false` are obeyed. Its modules are imported before those of the same
name in the working folder, so that each side runs its own code even when the user stands in one of them.
"""

import re
import tomllib
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from packaging.requirements import InvalidRequirement, Requirement
from packaging.version import InvalidVersion

from envlag.config import environment_or_paste
from envlag.config.pasted import PasteTranslation
from envlag.config.requirements import read_pip
from envlag.config.settings import KeySetting
from envlag.model.captured import CapturedHost
from envlag.model.errors import BadInput
from envlag.model.pasted import PROJECT_FORM
from envlag.pastes.document import Choice, names
from envlag.pastes.paste import Listed, NoPackages, Paste
from envlag.text.files import TextFile, read_text
from envlag.text.nodes import YamlNode

_LOCKS = ("uv.lock", "poetry.lock", "pdm.lock", "pixi.lock", "pylock.toml", "conda-lock.yml", "Pipfile.lock")
_LISTS = ("environment.yml", "environment.yaml", "requirements.txt")
_NOTHING = Paste((), (), (), None, "", None, None, None, CapturedHost(), (), {}, (), ())
NO_PACKAGE = "It is not a package, so only its dependencies are installed, and none of its own code."


def read_project(
    node: YamlNode, extras: Sequence[str] = (), groups: Sequence[str] = ()
) -> tuple[list[KeySetting], Paste]:
    """`node` names the folder. Its files are trusted, since installing it runs its code anyway."""
    project = _Project(node)
    paste, is_package = project.dependencies(extras, groups), project.is_package()
    alone = () if is_package else (NO_PACKAGE,)
    paste = replace(
        paste,
        forms=(PROJECT_FORM, *paste.forms),
        python=project.python() or paste.python,
        warnings=(*paste.warnings, *alone),
    )
    whole = YamlNode("", project.folder, node.text())
    settings = PasteTranslation(paste, whole, trusted=True).settings()
    if is_package:
        (itself,) = read_pip(whole.part(f".[{','.join(sorted(names(extras)))}]" if extras else "."))
        listed = (item.text for each in settings if each.key == "pip" for item in each.value)
        # A requirements file may list it already, with extras of its own.
        if extras or not any(text.startswith(f"{itself.text}[") for text in listed):
            settings.append(KeySetting("pip", (itself,), whole))
    return settings, paste


def is_project(folder: Path) -> bool:
    if any((folder / name).is_file() for name in (*_LOCKS, *_LISTS, "setup.py")):
        return True
    # Many a pyproject.toml only holds the settings of tools.
    with suppress(OSError):
        return bool(
            re.search(
                rb"(?m)^\[(project|build-system|tool\.poetry)", (folder / "pyproject.toml").read_bytes()
            )
        )
    return False


class _Project:
    def __init__(self, node: YamlNode) -> None:
        self.node, self.folder = node, node.path(node.text())

    def _first(self, *file_names: str) -> TextFile | None:
        name = next((name for name in file_names if (self.folder / name).is_file()), None)
        return read_text(self.node.part(str(Path(self.node.text(), name))), name, "5 MB") if name else None

    def dependencies(self, extras: Sequence[str], groups: Sequence[str]) -> Paste:
        first, *others = [name for name in (*_LOCKS, *_LISTS) if (self.folder / name).is_file()] or [""]
        warnings = [f"Its packages are those of {first}, and {name} is not read." for name in others]
        if first in _LOCKS:
            paste = _read(self._first(first), extras, groups) or _NOTHING
            if unmet := self._unmet(paste):
                warnings.append(
                    f"{first} is out of date: it does not meet pyproject.toml's {', '.join(unmet)}."
                )
        else:
            paste = self._unlocked(extras, groups)
        return replace(paste, warnings=(*paste.warnings, *warnings))

    def _unmet(self, lock: Paste) -> list[str]:
        declared = None
        with suppress(BadInput):  # the lock can be used without it
            declared = _read(self._first("pyproject.toml"))
        held = {each.name: each.version for each in lock.twins} | lock.versions

        def is_met(wanted: Listed) -> bool:
            with suppress(InvalidRequirement, InvalidVersion):
                if version := held.get(wanted.name):
                    return Requirement(wanted.spec).specifier.contains(version, prereleases=True)
            return wanted.name in held

        packages = declared.packages if declared else ()
        plain = (each for each in packages if each.installer == "pip" and not (each.marker or each.address))
        return [each.spec for each in plain if not is_met(each)]

    def _unlocked(self, extras: Sequence[str], groups: Sequence[str]) -> Paste:
        listed, declared = _read(self._first(*_LISTS)), _read(self._first("pyproject.toml"), extras, groups)
        if not declared:
            if not listed and not self.is_package():
                raise self._refusal()
            # Only a build tells the extras of a setup.py.
            Choice(names(extras), names(groups)).check(self.node.text(), extras if self.is_package() else ())
        if not (listed and declared):
            return listed or declared or _NOTHING
        named = {each.name for each in declared.packages}
        # A bare name says less than pyproject.toml does.
        kept = [each for each in listed.packages if each.name not in named or not _is_bare(each)]
        held = {each.name for each in kept}
        return replace(
            listed,
            forms=(*listed.forms, *declared.forms),
            packages=(*kept, *(each for each in declared.packages if each.name not in held)),
            python=listed.python or declared.python,
            requires_python=declared.requires_python,
            sources=(*listed.sources, *declared.sources),
            warnings=(*listed.warnings, *declared.warnings),
        )

    def is_package(self) -> bool:
        """As its own tool would decide. Many a pyproject.toml only lists what some scripts need."""
        file = self._first("pyproject.toml")
        try:
            data: dict[str, Any] = tomllib.loads(file.text) if file else {}
            tools = data.get("tool", {})
            switches = (("uv", "package"), ("poetry", "package-mode"), ("pdm", "distribution"))
            if said := [tools[tool][key] for tool, key in switches if key in tools.get(tool, {})]:
                return bool(said[0])
            if "build-system" in data or (self.folder / "setup.py").is_file():
                return True
            has_parts = "scripts" in data.get("project", {}) or (self.folder / "src").is_dir()
        except (ValueError, TypeError, AttributeError, RecursionError) as error:
            raise BadInput(f"{file and file.label}:1: it cannot be read: {error}", "Correct it.") from None
        return "project" in data and has_parts and not (self.folder / "uv.lock").is_file()

    def python(self) -> str | None:
        """The minor version that uv and pyenv would take."""
        file = self._first(".python-version")
        found = file and re.search(r"(?m)^[ \t]*(?:cpython[-@]?|python)?(3\.\d+)", file.text)
        return found[1] if found else None

    def _refusal(self) -> BadInput:
        text = self.node.text()
        return self.node.error(
            f"{text} is a folder with no venv, no conda environment and no project's dependencies in it",
            f"For the image of its Dockerfile, write `dockerfile:{text}`."
            if (self.folder / "Dockerfile").is_file()
            else f"A project has a lock file, a pyproject.toml, a setup.py or one of {', '.join(_LISTS)}.",
        )


def _is_bare(package: Listed) -> bool:
    return package.installer == "pip" and not package.address and not re.search(r"[<>=~\[]", package.spec)


def _read(file: TextFile | None, extras: Sequence[str] = (), groups: Sequence[str] = ()) -> Paste | None:
    """None where it lists no packages."""
    try:
        found = file and environment_or_paste.read(file, extras=extras, groups=groups)
    except NoPackages:
        return None
    if file and isinstance(found, list):
        raise BadInput(f"{file.label}:1: this is an environment file.", "Give it in place of its folder.")
    return found if isinstance(found, Paste) else None
