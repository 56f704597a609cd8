"""S -> scenario: a bundled name, a folder or a script, with flags laid over it."""

import os
from dataclasses import asdict, dataclass
from pathlib import Path

from envlag.config.documents import KEYS, read_document
from envlag.config.nodes import Node, argument, check_key, listed, shown, suggest
from envlag.config.scenario_keys import override
from envlag.config.values import read_duration
from envlag.model.errors import BadInput
from envlag.model.scenario import Scenario
from envlag.store import bundled

_FILES = ("scenario.yaml", "scenario.yml")
_OBVIOUS = ("main.py", "__main__.py", "run.py", "train.py", "bench.py", "benchmark.py")
_NEVER_RUN = ("__init__.py", "setup.py", "conftest.py")
_ENTRY_KEYS = ("scenario", "name", *(key for key in KEYS["a scenario"] if key != "format"))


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


def load_scenario(text: str, relative_to: Path) -> Scenario:
    """`text` is a bundled name, a scenario folder or a `.py` file."""
    return _load(argument(text, relative_to))


def scenario_from_flags(text: str, flags: ScriptFlags, metric: str) -> Scenario:
    """With `--module`, `text` only names the folder to run in, and may be empty."""
    if not text and not flags.module:
        raise BadInput(
            "no scenario was given",
            "Pass `--scenario` with a .py file, a folder or a bundled name, or pass `--module`."
            f" The bundled scenarios are: {listed(bundled.scenario_names())}.",
        )
    if not flags.module:
        return apply_flags(_load(argument(text)), flags, metric)
    node = argument(text)
    scenario = _load(node, runnable=False) if text else Scenario(name="", folder=node.path("."))
    return apply_flags(scenario.model_copy(update={"name": flags.module.strip()}), flags, metric)


def apply_flags(scenario: Scenario, flags: ScriptFlags, metric: str) -> Scenario:
    """Call it even without flags: only here is the metric known, which `for` depends on."""
    given = {"for" if key == "duration" else key: text for key, text in asdict(flags).items() if text}
    result = override(scenario, {key: argument(text) for key, text in given.items()}, prefix="--")
    if result.duration and not (result.cost or result.rate or metric == "memory"):
        consequence = "ends every trial after the same time, which leaves no time to compare"
        cost, rate = ("`--cost REGEX`", "`--rate REGEX`") if flags.duration else ("`cost`", "`rate`")
        fix = f"Add {cost} or {rate} to read a number from its output, or `--metric memory`."
        if flags.duration:
            raise BadInput(f"`--for` {consequence}", fix)
        raise _where_for_is(scenario).error(f"`for` in scenario {scenario.name} {consequence}", fix)
    return result


def _where_for_is(scenario: Scenario) -> Node:
    if file := _scenario_file(scenario.folder):
        node = _entries(argument(str(file))).get("for")
        if node and not node.is_null and read_duration(node, "`for`") == scenario.duration:
            return node
    return argument("")


def read_entry(node: Node) -> Scenario:
    """One item of a matrix's `scenarios`."""
    if not isinstance(node.value, dict):
        return _load(node)
    for key, value in node.value.items():
        check_key(key, value, _ENTRY_KEYS, "a scenario")
    entries = {key: value for key, value in node.value.items() if not value.is_null}
    if "scenario" in entries:
        scenario = _load(entries.pop("scenario"), runnable=not entries.keys() & {"script", "module"})
    elif "module" in entries:
        scenario = Scenario(name=entries["module"].text("`module`"), folder=node.folder)
    elif "script" in entries:
        script = entries.pop("script")
        scenario = _of_script(script, script.path(script.text("`script`")))
    else:
        raise node.error("this scenario does not say what to run", "Add `scenario:`, `script:` or `module:`.")
    return override(scenario, entries)


def _load(node: Node, runnable: bool = True) -> Scenario:
    """Without `runnable`, the caller supplies the script or the module."""
    text = node.text("the scenario")
    names = bundled.scenario_names()
    path = bundled.SCENARIOS / text if text in names else node.path(text)
    if not os.path.exists(path):
        fix = f"Give a .py file, a folder or a bundled name. {suggest(text, names, 'bundled scenarios')}"
        if ".py " in text:
            fix = "Give the script alone, and its arguments as `args` (`--args` on the command line)."
        raise node.error(f"there is no scenario {shown(text)}: it is not bundled, and {path} is missing", fix)
    is_folder = os.path.isdir(path)
    if not is_folder and path.suffix not in (".yaml", ".yml"):
        return _of_script(node, path) if runnable else Scenario(name=path.stem, folder=path.parent)
    folder, file = (path, _scenario_file(path)) if is_folder else (path.parent, path)
    name = folder.name if is_folder or path.name in _FILES else path.stem
    scenario = Scenario(name=name or "root", folder=folder)
    if file:
        scenario = override(scenario, _entries(node.part(str(file))))
    if runnable and not (scenario.script or scenario.module):
        blamed = Node("", f"{file}:1", folder) if file else node
        scenario = scenario.model_copy(update={"script": _obvious_script(blamed, folder)})
    return scenario


def _scenario_file(folder: Path) -> Path | None:
    return next((folder / name for name in _FILES if os.path.lexists(folder / name)), None)


def _entries(name: Node) -> dict[str, Node]:
    entries = read_document(name, "a scenario").mapping("a scenario", "script: train.py")
    for key, node in entries.items():
        check_key(key, node, KEYS["a scenario"], "a scenario")
    return entries


def _of_script(node: Node, path: Path) -> Scenario:
    if not os.path.isfile(path):
        raise node.error(f"there is no script {path}", "Correct the path, and put arguments under `args`.")
    if path.suffix.lower() != ".py":
        fix = "Give a .py file, or a folder whose scenario.yaml names the script."
        if path.suffix == ".ipynb":
            fix = "Convert the notebook first: `jupyter nbconvert --to script`."
        raise node.error(f"{path} is not a Python script", fix)
    if not os.access(path, os.R_OK):
        raise node.error(f"cannot read {path}", "Check its permissions.")
    # Python looks for a linked script's imports beside its target.
    target = path.resolve() if path.is_symlink() else path
    return Scenario(name=path.stem, folder=target.parent, script=target.name)


def _obvious_script(node: Node, folder: Path) -> str:
    found = (path.name for path in folder.glob("*.py") if os.path.isfile(path))
    scripts = sorted(name for name in found if name not in _NEVER_RUN and not name.startswith("."))
    for candidates in (scripts, {"main.py"} & set(scripts), set(_OBVIOUS) & set(scripts)):
        if len(candidates) == 1:
            return min(candidates)
    what = f"several scripts ({listed(scripts, 8)})" if scripts else "no script"
    raise node.error(f"{folder} holds {what}", "Name the .py file, or set `script:` in scenario.yaml.")
