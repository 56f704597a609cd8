"""S -> scenario: a bundled name, a folder, a script, a notebook or a command, with flags laid over it."""

import os
import re
from collections.abc import Collection
from dataclasses import asdict, dataclass
from pathlib import Path

from packaging.utils import canonicalize_name

from envlag.config.files import FullSizeKeys, ScenarioEntry, ScenarioFile, VaryKeys, read_file
from envlag.config.keys import unknown_key
from envlag.model.advice import DEVICE, THREADS, Searchable
from envlag.model.errors import BadInput
from envlag.model.scenario import Scenario
from envlag.runtimes.notebooks import script_of
from envlag.store import bundled
from envlag.text.nodes import YamlNode, argument, listed, shown, suggest

_FILES = ("scenario.yaml", "scenario.yml")
_OBVIOUS = ("main.py", "__main__.py", "run.py", "train.py", "bench.py", "benchmark.py")
_NEVER_RUN = ("__init__.py", "setup.py", "conftest.py")
_RIVALS = ({"script": None, "module": None, "command": ()}, {"cost": None, "rate": None})
"""Keys of which a scenario has only one, and their values where absent."""


@dataclass(frozen=True)
class ScriptFlags:
    """As typed on the command line, and empty when absent."""

    args: str = ""
    module: str = ""
    cost: str = ""
    rate: str = ""
    until: str = ""
    count: str = ""
    duration: str = ""
    """`--for`."""
    deadline: str = ""
    mark: str = ""
    command: str = ""


def load_scenario(text: str, relative_to: Path) -> Scenario:
    """`text` is a bundled name, a scenario folder, a `.py` file or a notebook."""
    return _load(argument(text, relative_to, flag="--scenario"))


def scenario_from_flags(text: str, flags: ScriptFlags, metric: str) -> Scenario:
    """With `--module`, `text` only names the folder to run in, and may be empty."""
    if flags.command:
        if text:
            raise BadInput("`--scenario` and `--command` cannot both be given", "Keep one of them.")
        return _named(apply_flags(Scenario(name="", folder=argument("").path(".")), flags, metric))
    if not text and not flags.module:
        raise BadInput(
            "no scenario was given",
            "Pass `--scenario` with a .py file, a notebook, a folder or a bundled name, or pass `--command`"
            f" or `--module`. The bundled scenarios are: {listed(bundled.scenario_names())}.",
        )
    if not flags.module:
        return apply_flags(_load(argument(text, flag="--scenario")), flags, metric)
    node = argument(text)
    scenario = _load(node, runnable=False) if text else Scenario(name="", folder=node.path("."))
    return apply_flags(scenario.but(name=flags.module.strip()), flags, metric)


def apply_flags(scenario: Scenario, flags: ScriptFlags, metric: str) -> Scenario:
    """Call it even without flags: only here is the metric known, which `for` depends on."""
    given = {"for" if key == "duration" else key: text for key, text in asdict(flags).items() if text}
    typed = argument("").holding({key: argument(text, flag=f"--{key}") for key, text in given.items()})
    result = override(scenario, ScenarioFile.model_validate(typed))
    if result.duration and not (result.cost or result.rate or metric == "memory"):
        consequence = "ends every trial after the same time, which leaves no time to compare"
        cost, rate = ("`--cost REGEX`", "`--rate REGEX`") if flags.duration else ("`cost`", "`rate`")
        fix = f"Add {cost} or {rate} to read a number from its output, or `--metric memory`."
        if flags.duration:
            raise BadInput(f"`--for` {consequence}", fix)
        raise _where_for_is(scenario).error(f"`for` in scenario {scenario.name} {consequence}", fix)
    return result


def _where_for_is(scenario: Scenario) -> YamlNode:
    if file := _scenario_file(scenario.folder):
        keys = read_file(ScenarioFile, argument(str(file)))
        if keys.duration == scenario.duration:
            return keys.at("for")
    return argument("")


def read_entry(node: YamlNode) -> Scenario:
    """One item of a matrix's `scenarios`."""
    if not isinstance(node.value, dict):
        return _load(node)
    entry = ScenarioEntry.model_validate(node)
    if entry.scenario:
        scenario = _load(entry.at("scenario"), runnable=not (entry.script or entry.module or entry.command))
    elif entry.command:
        return _named(override(Scenario(name="", folder=node.folder), entry))
    elif entry.module:
        scenario = Scenario(name=entry.module, folder=node.folder)
    elif entry.script:
        return override(_of_script(entry.at("script"), node.path(entry.script)), entry, but_for="script")
    else:
        fix = "Add `scenario:`, `script:`, `module:` or `command:`."
        raise node.error("this scenario does not say what to run", fix)
    return override(scenario, entry, but_for="scenario")


def override(scenario: Scenario, keys: ScenarioFile | FullSizeKeys, but_for: str = "") -> Scenario:
    """`scenario` with the keys that were given, in a file, in a matrix or as flags."""
    given = {key: value for key, value in keys.given.items() if key != but_for}
    prefix = "" if keys.at().file else "--"
    changes = {"count": 1} if "until" in given else {}  # the old count was of other lines
    for rivals in _RIVALS:
        if len(named := [key for key in rivals if key in keys.given]) > 1:
            raise keys.at(named[1]).key_error(
                f"`{prefix}{named[0]}` and `{prefix}{named[1]}` cannot both be given", "Keep one of them."
            )
        if any(key in given for key in rivals):
            given = {**rivals, **given}
    if given.get("script"):
        given["script"] = _script_in(scenario.folder, keys.at("script"))
    elif "script" in given:
        given["working_folder"] = None
    given["params"] = scenario.params | keys.params
    given["needs"] = tuple(dict.fromkeys(given.get("needs", scenario.needs)))
    offered = given.get("vary", {}).items()
    given["vary"] = scenario.vary | {name: _searchable(name, each, given["params"]) for name, each in offered}
    result = scenario.but(**changes | given)
    if given.get("command"):
        _check_program(result, keys.at("command"))
    if "count" in given and not result.until:
        raise keys.at("count").key_error(
            f"`{prefix}count` needs `{prefix}until`", f"Add `{prefix}until` with the lines to count."
        )
    if result.duration and result.deadline and result.deadline <= result.duration:
        raise keys.at("deadline" if keys.deadline else "for").error(
            f"the deadline ({result.deadline:g}s) is not after `{prefix}for` ({result.duration:g}s),"
            " so every trial would time out",
            f"Raise `{prefix}deadline`, or shorten `{prefix}for`.",
        )
    return result


def _named(scenario: Scenario) -> Scenario:
    """A command is called after its program, or after the script or module that an interpreter is given."""
    program, *rest = scenario.command[len(scenario.assignments) :]
    first = next((word for word in rest if word not in ("-m", "-u")), "-")
    is_interpreted = re.fullmatch(r"python[\d.]*|(ba)?sh", Path(program).name) and not first.startswith("-")
    name = re.sub(r"\.(py|sh)$", "", Path(first if is_interpreted else program).name)
    return scenario.but(name=scenario.name or name or "command")


def _check_program(scenario: Scenario, node: YamlNode) -> None:
    """One that is named by a relative path is the user's. Only the side knows of any other."""
    program = scenario.command[len(scenario.assignments)]
    if os.sep not in program or os.path.isabs(program):
        return
    path = Path(os.path.abspath(scenario.folder / program))
    if not os.path.isfile(path):
        raise node.error(f"the command {shown(program)} is missing: there is no {path}", "Correct the path.")
    if not path.is_relative_to(scenario.folder):
        raise node.error(
            f"{shown(program)} is outside {scenario.folder}, and a trial sees only that folder",
            "Run it from a folder that holds it.",
        )
    if not os.access(path, os.X_OK):
        fix = f"Put `{'python' if path.suffix == '.py' else 'bash'}` before it, or run `chmod +x` on it."
        raise node.error(f"the command {shown(program)} is not executable", fix)


def _check_notebook(node: YamlNode, path: Path) -> None:
    try:
        if path.suffix.lower() == ".ipynb":
            script_of(path)
    except BadInput as error:
        raise node.error(error.what, error.fix) from None


def _script_in(folder: Path, node: YamlNode) -> str:
    text = node.text()
    path = Path(os.path.abspath(folder / text))
    if not os.path.isfile(path):
        fix = "Put its arguments under `args`." if ".py " in text else f"Give a path relative to {folder}."
        raise node.error(f"there is no script {path}", fix)
    if not path.is_relative_to(folder):
        raise node.error(
            f"{shown(text)} is outside {folder}, and a trial sees only that folder",
            "Move the script into it, or scenario.yaml up to a folder that holds the script.",
        )
    _check_notebook(node, path)
    return path.relative_to(folder).as_posix()


def _searchable(name: str, keys: VaryKeys, params: Collection[str]) -> Searchable:
    if name in (THREADS, DEVICE):
        raise keys.at().key_error(f"`{name}` is a setting of every scenario", "Rename the parameter.")
    if name not in params:
        raise keys.at().key_error(
            f"`vary` names {shown(name)}, which has no default to start from",
            f"Add it to `params`. {suggest(name, params, 'parameters')}",
        )
    if keys.at_most and not all(type(value) is int and value >= 0 for value in keys.values):
        raise keys.at("at_most").key_error(
            f"`at_most` needs counts, and `{name}` has other values", "Remove one."
        )
    for value in keys.needs:
        if value not in (known := list(map(str, keys.values))):
            raise unknown_key(
                value, keys.at("needs").mapping()[value], known, "`needs`, whose keys are the values"
            )
    needs = {value: canonicalize_name(package) for value, package in keys.needs.items()}
    return Searchable.model_validate(keys.given | {"needs": needs})


def _load(node: YamlNode, runnable: bool = True) -> Scenario:
    """Without `runnable`, the caller supplies the script or the module."""
    text = node.text()
    names = bundled.scenario_names()
    path = bundled.SCENARIOS / text if text in names else node.path(text)
    if not os.path.exists(path):
        fix = f"Give a .py file, a folder or a bundled name. {suggest(text, names, 'bundled scenarios')}"
        if re.search(r"\.(py|ipynb) ", text):
            fix = "Give the script alone, and its arguments as `args` (`--args` on the command line)."
        if " " in text and not re.match(r"\S+\.(py|ipynb) ", text):
            fix += " A whole command goes in `command` (`--command`)."
        raise node.error(f"there is no scenario {shown(text)}: it is not bundled, and {path} is missing", fix)
    is_folder = os.path.isdir(path)
    if not is_folder and path.suffix not in (".yaml", ".yml"):
        return _of_script(node, path) if runnable else Scenario(name=path.stem, folder=path.parent)
    folder, file = (path, _scenario_file(path)) if is_folder else (path.parent, path)
    name = folder.name if is_folder or path.name in _FILES else path.stem
    scenario = Scenario(name=name or "root", folder=folder)
    if file:
        scenario = override(scenario, read_file(ScenarioFile, node.part(str(file))))
    if runnable and not (scenario.script or scenario.module or scenario.command):
        blamed = YamlNode("", folder, str(file)) if file else node
        scenario = scenario.but(script=_obvious_script(blamed, folder))
    return scenario


def _scenario_file(folder: Path) -> Path | None:
    return next((folder / name for name in _FILES if os.path.lexists(folder / name)), None)


def _of_script(node: YamlNode, path: Path) -> Scenario:
    if not os.path.isfile(path):
        raise node.error(f"there is no script {path}", "Correct the path, and put arguments under `args`.")
    if path.suffix.lower() not in (".py", ".ipynb"):
        fix = "Give a .py file, a notebook or a folder. Any other program goes in `command` (`--command`)."
        raise node.error(f"{path} is not a Python script", fix)
    if not os.access(path, os.R_OK):
        raise node.error(f"cannot read {path}", "Check its permissions.")
    # Python looks for a linked script's imports beside its target.
    target = path.resolve() if path.is_symlink() else path
    _check_notebook(node, target)
    scenario = Scenario(name=path.stem, folder=target.parent, script=target.name)
    above = Path(os.path.abspath(node.folder))
    return scenario.but(working_folder=above) if _can_work_in(above, scenario.folder) else scenario


def _can_work_in(above: Path, own: Path) -> bool:
    """Whether a trial that is given `above` finds the script's own folder in it."""
    if above not in own.parents or above == above.parent:
        return False
    way = own.relative_to(above)
    is_linked = own.resolve() != above.resolve() / way
    # A container sees none of the home's hidden folders.
    is_hidden = Path(os.path.expanduser("~")).is_relative_to(above) and "/." in f"/{way}"
    return not is_linked and not is_hidden


def _obvious_script(node: YamlNode, folder: Path) -> str:
    found = (path.name for path in folder.glob("*.py") if os.path.isfile(path))
    scripts = sorted(name for name in found if name not in _NEVER_RUN and not name.startswith("."))
    for candidates in (scripts, {"main.py"} & set(scripts), set(_OBVIOUS) & set(scripts)):
        if len(candidates) == 1:
            return min(candidates)
    what = f"several scripts ({listed(scripts, 8)})" if scripts else "no script"
    raise node.error(f"{folder} holds {what}", "Name the .py file, or set `script:` in scenario.yaml.")
