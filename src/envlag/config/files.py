"""The keys of each kind of file, and what each takes. To add a key, add a field.

The text under a field is its description in the schemas and in docs/reference.md: run `./inv schemas`.
"""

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
    """A CPU quota, such as `1.5`. Needs Docker or Podman."""
    cores: Count | None = None
    """How many cores the trial is pinned to."""
    memory: Annotated[int, from_text(values.memory)] | None = None
    """A size. A trial that takes more is ended."""
    shm: Size | None = None
    """The size of `/dev/shm`. Default: half of the memory."""
    gpus: Annotated[int, from_text(lambda text: values.count(text, least=0))] | None = None
    """How many cards each trial gets. Default: none."""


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
    """`image:TAG`, `python:PATH`, `dockerfile:PATH` or `ssh://...`, in place of the keys that pick
    packages."""
    python: Annotated[str, from_text(values.python)] | None = None
    """`3.11` or `3.11.4`; 3.7 or later. Default: the newest before 3.12."""
    as_of: Annotated[date, from_text(values.day)] | None = None
    """A date. Nothing published after that day, in UTC, is installed."""
    blas: Annotated[Blas, from_text(values.blas)] | None = None
    """`pip` (numpy's wheel), `openblas`, `mkl`, `blis`, `netlib`, `accelerate` or `none`."""
    cuda: Annotated[str | None, from_text(values.cuda)] = None
    """A version, such as `12.6`. It picks the builds of torch, TensorFlow and JAX."""
    cpu_builds: Switch | None = None
    """`true` takes CPU builds in place of those for CUDA."""
    conda: Annotated[tuple[PackageItem, ...], from_node(requirements.read_conda)] = ()
    """Conda specs. They may not repeat what `python`, `blas` or `cuda` sets."""
    pip: Annotated[tuple[PackageItem, ...], from_node(requirements.read_pip)] = ()
    """Requirements, `NAME @ ADDRESS`, paths of wheels, archives and projects, or `-r FILE`."""
    env: Annotated[dict[str, str | None], from_node(values.read_variables)] = {}
    """Variables. Each value is the text typed, and `null` unsets it."""
    pass_env: Annotated[tuple[str, ...], from_node(values.read_variable_names)] | None = None
    """Names of variables that each launch takes from its host. Their values are never stored."""
    limits: LimitKeys | None = None
    """What a trial may use."""
    params: Params = {}
    """Values for the scenario, which reads them with `envlag_trial.params()`."""
    base: Annotated[str, from_text(locations.image)] | None = None
    """An image to build on, with glibc 2.28 or later. The default has no compiler and no apt."""
    apt: Annotated[tuple[str, ...], from_node(requirements.read_apt)] | None = None
    """Debian packages, on a `base` or an `existing` image that has apt. They are not locked."""
    channels: Annotated[tuple[str, ...] | None, from_node(requirements.read_channels)] = None
    """Conda channels. Default: `conda-forge`."""
    indexes: Annotated[tuple[str, ...], from_node(requirements.read_indexes)] | None = None
    """Addresses of more PyPI-style indexes. One that ends in `#find-links` is a flat page of links."""
    mounts: Annotated[dict[str, str], from_node(locations.read_mounts)] | None = None
    """Path on the host: absolute path in the trial. Read-only."""
    network: Switch | None = None
    """`true` lets trials use the network."""
    host: Annotated[CapturedHost, from_node(_host)] | None = None
    """The machine that `capture` ran on. It changes no lock and no trial."""
    paste: Annotated[Pasted, from_node(lambda node: Pasted.model_validate(node.as_text()))] | None = None
    """Written by envlag into a file that it made from a paste, which so stays untrusted."""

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
    """A line about the matrix."""
    budget: Seconds | None = None
    """Time to spend on trials, unless `--budget` is given."""
    environment: Unread | None = None
    """What all cells share: an environment's keys, or a side such as `laptop.yaml`."""
    axes: Unread | None = None
    """An environment's key, or `env.NAME`, `limits.NAME`, `params.NAME` or `environment`, with its values.
    Every combination is a cell. Values of `pip` and `conda` are added to the shared ones."""
    include: Many[Unread] = ()
    """More cells, each as changes to `environment`, with an optional `name`."""
    exclude: Many[Unread] = ()
    """Partial matches on the axes. Each removes the cells that it matches."""
    baseline: Unread | None = None
    """A cell's name, or a partial match that picks one cell. Default: the first."""
    scenarios: Many[Unread] = ()
    """Bundled names, folders, scripts, notebooks, or mappings of a scenario's keys with an optional
    `name`."""

    @classmethod
    def unknown(cls, key: str, node: YamlNode) -> BadInput:
        fix = "Put it under `environment:` or `axes:`." if key in EnvironmentFile.names() else ""
        return unknown_key(key, node, cls.names(), cls.owner, fix)


class VaryKeys(FileKeys):
    owner, example = "an item of `vary`", "workers: [1, 2, 4]"
    values: Choices = Field(description="a list of values, like [1, 2, 4]")
    """The values to try."""
    at_most: Bound | None = None
    """`cores` or `gpus`: leaves out counts above the host's."""
    needs: ByName[Text] = {}
    """A value: the package that it cannot run without."""
    changes_learning: Switch = False
    """`true` if it is searched only with `--change-learning`."""


def _vary(node: YamlNode) -> VaryKeys:
    """A list alone stands for `values`."""
    return VaryKeys.model_validate(node if isinstance(node.value, dict) else node.holding({"values": node}))


class ScenarioFile(FileKeys):
    owner, example = "a scenario", "script: train.py"
    blanks = ()  # in a matrix, `args: []` takes the scenario's own away
    description: Description = ""
    """A line about the scenario."""
    script: Text | None = None
    """A `.py` file or a notebook in the folder. Default: the only script, or an obvious one such as
    `main.py`."""
    module: Annotated[str, from_text(values.module)] | None = None
    """In place of `script`: what follows `python -m`."""
    command: Annotated[tuple[str, ...], from_node(values.read_command)] = ()
    """In place of `script`: a command, as text or a list."""
    args: ShellWords = ()
    """A list, or text that is split as a shell would."""
    params: Params = {}
    """Defaults, which an environment's `params` override."""
    vary: ByName[Annotated[VaryKeys, from_node(_vary)]] = {}
    """The `params` that `advise` may search, each with a list of values or with the keys below."""
    needs: Many[Annotated[str, from_text(requirements.package_name)]] = ()
    """Packages that an environment must hold."""
    phases: Switch = False
    """`true` if the script reports its phases and warms itself up."""
    same_work: Switch = False
    """As `--same-work`."""
    cost: NumberPattern | None = None
    """As `--cost`."""
    rate: NumberPattern | None = None
    """As `--rate`."""
    mark: Annotated[str, from_node(values.read_pattern, is_scalar=True)] | None = None
    """As `--mark`."""
    until: Annotated[str, from_node(values.read_pattern, is_scalar=True)] | None = None
    """As `--until`."""
    count: Count = 1
    """As `--count`."""
    duration: Seconds | None = Field(default=None, alias="for")
    """As `--for`."""
    deadline: Seconds | None = None
    """As `--deadline`."""


class ScenarioEntry(ScenarioFile):
    """An item of a matrix's `scenarios`."""

    scenario: Text | None = None
    name: Text | None = None


class ClaimEntry(FileKeys):
    owner, example = "a claim", "id: 1"
    id: Sentence = Field(description="a short name, such as its number in the thread")
    """A unique name."""
    says: Sentence = Field(description="what is claimed, in a sentence")
    """The statement."""
    reported: Sentence | None = None
    """The poster's figure, as text."""
    skip: Sentence = ""
    """In place of an experiment: why there is none."""
    scenario: Text | None = None
    """What is launched."""
    cell: Text | None = None
    """Where it is launched."""
    metric: MetricName = "time"
    """What is read: `time` (the default), `memory`, `startup`, `blas`, `fact:NAME`, `gpu`, `gpu:PHASE`,
    `gpu-memory`, or of a phase `phase:NAME` (seconds per unit of work), `seconds:NAME` or `work:NAME`."""
    against: Text | None = None
    """Another cell. The figure is then a ratio, round by round."""
    against_metric: MetricName | None = None
    """Another metric to divide by."""
    at_least: Text | None = None
    """The low end of the range in which it holds: `2`, `1.5x`, `40%` or a size."""
    at_most: Text | None = None
    """The high end."""
    equals: Text | None = None
    """For text, in place of a range."""
    not_equals: Text | None = None
    """For text, in place of a range."""
    differs: Switch | None = None
    """For text: whether it differs from that of `against`."""
    built_in: Sentence = ""
    """What the scenario had to invent. It turns `reproduced` into `mechanism_shown`."""
    needs_full: Switch = False
    """It takes so long that only `--full` measures it."""


class InferenceKeys(FileKeys):
    owner, example = "an item of `explanation`", "says: ..."
    says: Sentence = Field(description="the sentence")
    holding: Many[Unread] = ()
    """Ids that must be `reproduced` or `mechanism_shown`."""
    refuted: Many[Unread] = ()
    """Ids that must be `not_reproduced`."""


class InputKeys(FileKeys):
    owner, example = "an input", "says: a table"
    says: Sentence = Field(description="what the user must supply")
    scenarios: Many[Unread] = Field(min_length=1, description="those that need this input")
    with_folder: Switch = False
    """`true` mounts the whole folder of a file that needs what lies beside it."""
    place: Annotated[str, from_text(locations.trial_folder)] | None = Field(default=None, alias="at")
    """The folder in the trial where it appears. Default: `/inputs/NAME`."""


class FullSizeKeys(FileKeys):
    owner, example = "a full size", "params: {batch: 4000}"
    params: Params = {}
    args: ShellWords = ()
    deadline: Seconds | None = None


class ThreadFile(FileKeys):
    owner, example = "a thread", "source: a forum"
    source: Sentence = Field(description="the thread's forum and title, or its address")
    """The thread's forum and title, or its address."""
    inputs: ByName[InputKeys] = {}
    """NAME: what `--input NAME=PATH` must supply (`says`), and the `scenarios` that need it. They find its
    path in `params()[NAME]`."""
    claims: Many[ClaimEntry] = ()
    """One item, with the keys below, for each thing that the thread says."""
    controls: Many[ClaimEntry] = ()
    """Items of the same form, for your own checks."""
    explanation: Many[InferenceKeys] = ()
    """Sentences (`says`). Each is shown only if the ids under `holding` held and those under `refuted` did
    not."""
    remedies: Many[ClaimEntry] = ()
    """Items of the same form, for the fix."""
    full: ByName[FullSizeKeys] = {}
    """A scenario: its `params`, `args` and `deadline` for `--full`."""
    start_together: Switch = False
    """No claim is about start-up, so cells may start at once, up to the end of their phase `warm-up`."""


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
