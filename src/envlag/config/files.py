"""The keys of each kind of file, and what each takes. To add a key, add a field."""

import re
from dataclasses import replace
from datetime import date
from difflib import get_close_matches
from typing import Annotated, TypeVar

from pydantic import BeforeValidator, Field, JsonValue

from envlag.config import locations, requirements, values
from envlag.config.keys import ByName, FileKeys, Many, Unread, from_node, from_text, unknown_key
from envlag.config.requirements import PackageItem
from envlag.model.captured import CapturedHost
from envlag.model.environment import Blas, Existing
from envlag.model.errors import BadInput
from envlag.model.pasted import Pasted
from envlag.text.files import TextFile, check_size, read_text
from envlag.text.nodes import YamlNode, shown
from envlag.text.syntax import parse

FORMAT = 1
GROUPS = ("env", "limits", "params")
"""An environment's keys whose members are set one at a time, as `env.NAME`."""

Text = Annotated[str, from_text(str)]
Sentence = Annotated[str, from_text(lambda text: " ".join(text.split()))]
Description = Annotated[str, from_node(lambda node: node.verbatim().strip(), is_scalar=True)]
Switch = Annotated[bool, from_text(values.boolean)]
Count = Annotated[int, from_text(values.count)]
Size = Annotated[int, from_text(values.size)]
Seconds = Annotated[float, from_text(values.duration)]
MetricName = Annotated[str, from_text(values.metric)]
Param = Annotated[JsonValue, from_node(values.read_param)]
Params = Annotated[dict[str, Param], BeforeValidator(values.members)]
ShellWords = Annotated[tuple[str, ...], from_node(values.read_arguments)]
Choices = Annotated[tuple[JsonValue, ...], from_node(values.read_choices)]
Bound = Annotated[str, from_text(lambda text: values.one_of(text, ("cores", "gpus")))]
NumberPattern = Annotated[str, from_node(values.read_number_pattern, is_scalar=True)]


class LimitKeys(FileKeys):
    owner, example = "`limits`", "limits: {memory: 4g}"
    blanks = ("",)
    cpus: Annotated[float, from_text(values.cpus)] | None = None
    cores: Count | None = None
    memory: Annotated[int, from_text(values.memory)] | None = None
    shm: Size | None = None
    gpus: Annotated[int, from_text(lambda text: values.count(text, least=0))] | None = None


class HostKeys(FileKeys):
    """As `capture` writes them."""

    owner, example = "`host`", "host: {cores: 8}"
    system: Text | None = None
    kernel: Text | None = None
    machine: Text | None = None
    cpu: Text | None = None
    features: Many[Text] = ()
    emulated: Switch = False
    cores: Count | None = None
    memory: Size | None = None
    shm: Size | None = None
    gpus: Many[Text] = ()
    driver: Text | None = None
    driver_cuda: Text | None = None
    blas: Text | None = None
    blas_kernel: Text | None = None
    python_build: Text | None = None
    preloaded: Many[Text] = ()
    left_out: Many[Text] = ()


def _host(node: YamlNode) -> CapturedHost:
    return CapturedHost(**HostKeys.model_validate(node).given)


class EnvironmentFile(FileKeys):
    """None stands for a key that is unset."""

    owner, example = "an environment", 'python: "3.11"'
    blanks = ("",)
    existing: Annotated[Existing, from_node(locations.read_existing, is_scalar=True)] | None = None
    python: Annotated[str, from_text(values.python)] | None = None
    as_of: Annotated[date, from_text(values.day)] | None = None
    blas: Annotated[Blas, from_text(values.blas)] | None = None
    cuda: Annotated[str | None, from_text(values.cuda)] = None
    cpu_builds: Switch | None = None
    conda: Annotated[tuple[PackageItem, ...], from_node(requirements.read_conda)] = ()
    pip: Annotated[tuple[PackageItem, ...], from_node(requirements.read_pip)] = ()
    env: Annotated[dict[str, str | None], from_node(values.read_variables)] = {}
    pass_env: Annotated[tuple[str, ...], from_node(values.read_variable_names)] | None = None
    limits: LimitKeys | None = None
    params: Params = {}
    base: Annotated[str, from_text(locations.image)] | None = None
    apt: Annotated[tuple[str, ...], from_node(requirements.read_apt)] | None = None
    channels: Annotated[tuple[str, ...] | None, from_node(requirements.read_channels)] = None
    indexes: Annotated[tuple[str, ...], from_node(requirements.read_indexes)] | None = None
    mounts: Annotated[dict[str, str], from_node(locations.read_mounts)] | None = None
    network: Switch | None = None
    host: Annotated[CapturedHost, from_node(_host)] | None = None
    paste: Annotated[Pasted, from_node(lambda node: Pasted.model_validate(node.as_text()))] | None = None
    """With it, a file that envlag wrote from a paste stays a stranger's text."""

    @classmethod
    def unknown(cls, key: str, node: YamlNode) -> BadInput:
        known, (_, dot, member), fix = cls.names(), key.partition("."), ""
        if dot and member:
            known = [f"{group}.{member}" for group in GROUPS]
        elif key in LimitKeys.names() or (re.fullmatch(r"[A-Z][A-Z0-9_]+", key) and key.lower() not in known):
            group = "limits" if key.islower() else "env"
            fix = f"Put it under `{group}:`, or write `{group}.{key}`."
        elif key in _CONDA_KEYS:
            fix = f"It belongs to conda's environment.yml. {_CONDA_KEYS[key]}"
        elif key != "environment" and get_close_matches(key.lower(), ["environment"], cutoff=0.8):
            fix = "Did you mean `environment`, which a matrix has?"
        return unknown_key(key, node, known, cls.owner, fix)


_CONDA_KEYS = {
    "name": "Remove it: an environment is named after its file.",
    "prefix": "Remove it.",
    "dependencies": "List the packages under `conda:` and `pip:`.",
    "variables": "Rename it to `env`.",
}


class MatrixFile(FileKeys):
    owner, example = "a matrix", "scenarios: [train.py]"
    description: Description = ""
    budget: Seconds | None = None
    environment: Unread | None = None
    axes: Unread | None = None
    include: Many[Unread] = ()
    exclude: Many[Unread] = ()
    baseline: Unread | None = None
    scenarios: Many[Unread] = ()

    @classmethod
    def unknown(cls, key: str, node: YamlNode) -> BadInput:
        fix = "Put it under `environment:` or `axes:`." if key in EnvironmentFile.names() else ""
        return unknown_key(key, node, cls.names(), cls.owner, fix)


class VaryKeys(FileKeys):
    owner, example = "an item of `vary`", "workers: [1, 2, 4]"
    values: Choices = Field(description="a list of values, like [1, 2, 4]")
    at_most: Bound | None = None
    needs: ByName[Text] = {}
    changes_learning: Switch = False


def _vary(node: YamlNode) -> VaryKeys:
    """A list alone stands for `values`."""
    return VaryKeys.model_validate(node if isinstance(node.value, dict) else node.holding({"values": node}))


class ScenarioFile(FileKeys):
    owner, example = "a scenario", "script: train.py"
    blanks = ()  # in a matrix, `args: []` takes the scenario's own away
    description: Description = ""
    script: Text | None = None
    module: Annotated[str, from_text(values.module)] | None = None
    command: Annotated[tuple[str, ...], from_node(values.read_command)] = ()
    args: ShellWords = ()
    params: Params = {}
    vary: ByName[Annotated[VaryKeys, from_node(_vary)]] = {}
    needs: Many[Annotated[str, from_text(requirements.package_name)]] = ()
    phases: Switch = False
    same_work: Switch = False
    cost: NumberPattern | None = None
    rate: NumberPattern | None = None
    mark: Annotated[str, from_node(values.read_pattern, is_scalar=True)] | None = None
    until: Annotated[str, from_node(values.read_pattern, is_scalar=True)] | None = None
    count: Count = 1
    duration: Seconds | None = Field(default=None, alias="for")
    deadline: Seconds | None = None


class ScenarioEntry(ScenarioFile):
    """An item of a matrix's `scenarios`."""

    scenario: Text | None = None
    name: Text | None = None


class ClaimEntry(FileKeys):
    owner, example = "a claim", "id: 1"
    id: Sentence = Field(description="a short name, such as its number in the thread")
    says: Sentence = Field(description="what is claimed, in a sentence")
    reported: Sentence | None = None
    skip: Sentence = ""
    scenario: Text | None = None
    cell: Text | None = None
    metric: MetricName = "time"
    against: Text | None = None
    against_metric: MetricName | None = None
    at_least: Text | None = None
    at_most: Text | None = None
    equals: Text | None = None
    not_equals: Text | None = None
    differs: Switch | None = None
    built_in: Sentence = ""


class InferenceKeys(FileKeys):
    owner, example = "an item of `explanation`", "says: ..."
    says: Sentence = Field(description="the sentence")
    holding: Many[Unread] = ()
    refuted: Many[Unread] = ()


class InputKeys(FileKeys):
    owner, example = "an input", "says: a table"
    says: Sentence = Field(description="what the user must supply")
    scenarios: Many[Unread] = Field(min_length=1, description="those that need this input")
    with_folder: Switch = False
    place: Annotated[str, from_text(locations.trial_folder)] | None = Field(default=None, alias="at")


class FullSizeKeys(FileKeys):
    owner, example = "a full size", "params: {batch: 4000}"
    params: Params = {}
    args: ShellWords = ()
    deadline: Seconds | None = None


class ThreadFile(FileKeys):
    owner, example = "a thread", "source: a forum"
    source: Sentence = Field(description="the thread's forum and title, or its address")
    inputs: ByName[InputKeys] = {}
    claims: Many[ClaimEntry] = ()
    controls: Many[ClaimEntry] = ()
    explanation: Many[InferenceKeys] = ()
    remedies: Many[ClaimEntry] = ()
    full: ByName[FullSizeKeys] = {}


KINDS: dict[type[FileKeys], str] = {
    EnvironmentFile: "Name it in a matrix, as `environment: FILE`, or pass it to `envlag compare`.",
    MatrixFile: "Run it with `envlag run --matrix FILE`.",
    ScenarioFile: "Pass its folder as `--scenario`, or list it under a matrix's `scenarios`.",
    ThreadFile: "Pass its folder to `envlag repro --thread`.",
}
"""Each kind of file, and what to do with one that was given in place of another."""
Kind = TypeVar("Kind", bound=FileKeys)


def read_file(kind: type[Kind], name: YamlNode) -> Kind:
    return kind.model_validate(document(kind, read_text(name, f"{kind.owner} file", "1 MiB")))


def document(kind: type[FileKeys], file: TextFile) -> YamlNode:
    """The file's own keys, not yet validated."""
    check_size(file.label, file.size, "1 MiB")
    root = parse(file.text, file.label, file.path.parent.resolve())
    entries = without_format(root.mapping(kind.example, f"{kind.owner} file"))
    # Keys that start with `x-` are a place for anchors, as in Docker Compose.
    entries = {key: node for key, node in entries.items() if not key.startswith("x-")}
    if strangers := [key for key in entries if key not in kind.names()]:
        for other, use in KINDS.items():
            if entries.keys() <= set(other.names()):
                what = f"this is {other.owner} file (it has `{strangers[0]}`), where {kind.owner} is wanted"
                raise entries[strangers[0]].key_error(what, use)
    return replace(root, value=entries)


def without_format(entries: dict[str, YamlNode]) -> dict[str, YamlNode]:
    """It is checked before any other key, since a later format may have more."""
    if (node := entries.get("format")) and not node.is_null:
        text = node.text()
        number = float(text) if re.fullmatch(r"[0-9]+(\.[0-9]+)?", text) else 0
        if number > FORMAT:
            raise node.error(
                f"this file is in format {text}, and this envlag reads format {FORMAT}", "Upgrade envlag."
            )
        if number != FORMAT:
            raise node.error(f"{shown(text)} is not a format", f"Write `format: {FORMAT}`, or leave it out.")
    return {key: node for key, node in entries.items() if key != "format"}
