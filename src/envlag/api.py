"""The jobs as functions, for the tasks too. Each imports its work when called, so this loads fast."""

import functools
import inspect
import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import timedelta
from typing import TYPE_CHECKING, ParamSpec, TypedDict, TypeVar, Unpack

from envlag.model.errors import CannotRunHere

if TYPE_CHECKING:
    from envlag.jobs.advise.answer import AdviseAnswer
    from envlag.jobs.answer import Answer
    from envlag.jobs.compare.answer import CompareAnswer, RunAnswer
    from envlag.jobs.doctor.answer import DoctorAnswer
    from envlag.jobs.show import ShowAnswer
    from envlag.jobs.why.answer import WhyAnswer
    from envlag.model.progress import Progress

Location = str | os.PathLike[str]
Duration = str | float | timedelta
Several = Location | Iterable[Location] | None
"""Of a flag that may be repeated."""
Varied = Several | Mapping[str, Iterable[object]]

_Parameters = ParamSpec("_Parameters")
_Answer = TypeVar("_Answer", bound="Answer")
_watcher: ContextVar["Progress"] = ContextVar("watcher")


class Measuring(TypedDict, total=False):
    """The keywords that every function which measures takes. docs/reference.md lists them."""

    args: str | Iterable[Location | float] | None
    module: str | None
    command: str | Iterable[Location | float] | None
    cost: str | re.Pattern[str] | None
    rate: str | re.Pattern[str] | None
    until: str | re.Pattern[str] | None
    count: str | int | None
    for_: Duration | None
    deadline: Duration | None
    mark: str | re.Pattern[str] | None
    method: str | None
    same_work: bool
    metric: str | None
    budget: Duration | None
    runtime: str | None
    refresh: bool
    trust_paste: bool
    extra: Several
    group: Several
    cpu_builds: bool
    resume: Location | None
    fail_on: str | Iterable[str] | None
    json: bool


def check_system() -> None:
    """Before any job is imported, since that fails there."""
    if sys.platform == "win32":
        raise CannotRunHere(
            "envlag does not run on Windows itself.",
            "Install it in WSL 2. There, `envlag capture --script FILE` writes a script that records a"
            " Windows environment.",
        )


@contextmanager
def watched_by(progress: "Progress") -> Iterator[None]:
    """Around every job, whether or not it has a function here."""
    from envlag.runtimes import leftovers
    from envlag.store import room

    token = _watcher.set(progress)
    try:
        with room.explained():
            leftovers.sweep(progress)
            yield
            leftovers.sweep(progress)  # of one that was killed meanwhile
    finally:
        _watcher.reset(token)


def _public(job: Callable[_Parameters, _Answer]) -> Callable[_Parameters, _Answer]:
    """Spells out `**flags` in the signature, from which the task takes its flags."""
    signature = inspect.signature(job)
    *parameters, last = signature.parameters.values()
    if last.kind == last.VAR_KEYWORD:
        shared = (
            inspect.Parameter(
                name, last.KEYWORD_ONLY, default=False if kind is bool else None, annotation=kind
            )
            for name, kind in Measuring.__annotations__.items()
        )
        signature = signature.replace(parameters=[*parameters, *shared])

    @functools.wraps(job)
    def call(*positional: _Parameters.args, **keywords: _Parameters.kwargs) -> _Answer:
        check_system()
        from envlag.model.progress import Progress

        signature.bind(*positional, **keywords)
        if _watcher.get(None):  # a task, which shows even an interrupted run
            return job(*positional, **keywords)
        with watched_by(Progress()):
            answer = job(*positional, **keywords)
        if answer.was_interrupted():
            raise KeyboardInterrupt(f"Continue with resume={answer.to_dict()['run_dir']!r}")
        return answer

    call.__signature__ = signature  # type: ignore[attr-defined]
    return call


@_public
def run(
    matrix: Location | None = None,
    *,
    only: Several = None,
    scenario: Several = None,
    margin: str | float | None = None,
    cluster: str | None = None,
    **flags: Unpack[Measuring],
) -> "RunAnswer":
    """Lock, build and measure a matrix, and say which environments are slower.

    `matrix` is a file or a bundled name. `only` keeps some of its cells, and `scenario` replaces its
    scenarios. The other keywords are the flags of `envlag run`. The verdicts are in `.comparisons`.
    """
    from envlag.jobs.compare import stages
    from envlag.jobs.compare.answer import COMPARING, ClusterAnswer, RunAnswer
    from envlag.jobs.flags import Flags

    given = Flags.of(matrix=matrix, only=only, scenario=scenario, margin=margin, cluster=cluster, **flags)
    options, failing, subject = given.options(), given.failing(COMPARING), given.subject()
    if given.cluster:
        from envlag.jobs.compare.cluster import run_on

        gathered = run_on(given.cluster, subject, options, _watcher.get())
        return ClusterAnswer.of_parts(gathered.whole, gathered.parts, given.cluster).failing_on(failing)
    return RunAnswer.of(stages.run("run", subject, options, _watcher.get())).failing_on(failing)


@_public
def compare(
    baseline: Location | None = None,
    candidate: Location | None = None,
    scenario: Location | None = None,
    *,
    env: Location | None = None,
    margin: str | float | None = None,
    **flags: Unpack[Measuring],
) -> "CompareAnswer":
    """Say whether one environment is slower than another.

    Each side is an environment file, a paste, the folder of a project or a venv, `image:TAG`, `python:PATH`,
    `dockerfile:PATH`, `ssh://HOST/PATH` or `git:REV`. The other keywords are the flags of `envlag compare`.
    The result has `.verdict`, `.ratio` (candidate over baseline) and `.interval`.
    """
    from envlag.jobs.compare import stages
    from envlag.jobs.compare.answer import COMPARING, CompareAnswer
    from envlag.jobs.flags import Flags

    sides = {"baseline": baseline, "candidate": candidate, "env": env}
    given = Flags.of(**sides, scenario=scenario, margin=margin, **flags)
    options, failing = given.options(), given.failing(COMPARING)
    subject = given.subject("baseline", "candidate")
    return CompareAnswer.of(stages.run("compare", subject, options, _watcher.get())).failing_on(failing)


@_public
def why(
    fast: Location | None = None,
    slow: Location | None = None,
    scenario: Location | None = None,
    *,
    env: Location | None = None,
    min_gap: str | float | None = None,
    newest: bool = False,
    source: Location | None = None,
    **flags: Unpack[Measuring],
) -> "WhyAnswer":
    """Find the difference that makes one environment slower, and say what to change.

    The sides are as in `compare`, and the other keywords are the flags of `envlag why`. The result has
    `.outcome`, the confirmed `.causes`, and the `.commands` that undo them.
    """
    from envlag.jobs.flags import Flags
    from envlag.jobs.why import stages
    from envlag.jobs.why.answer import WhyAnswer

    sides = {"fast": fast, "slow": slow, "env": env}
    given = Flags.of(**sides, scenario=scenario, min_gap=min_gap, newest=newest, source=source, **flags)
    options, failing, subject = given.options(), given.failing(), given.subject("fast", "slow")
    return WhyAnswer.of(stages.why(subject, options, _watcher.get())).failing_on(failing)


@_public
def advise(
    env: Location | None = None,
    scenario: Location | None = None,
    *,
    vary: Varied = None,
    keep: Several = None,
    change_learning: bool = False,
    margin: str | float | None = None,
    **flags: Unpack[Measuring],
) -> "AdviseAnswer":
    """Search for the fastest settings on this host, and confirm them on fresh trials.

    `env` is the starting point. `vary` is like `"workers=1,2,4"` or `{"workers": [1, 2, 4]}`. The other
    keywords are the flags of `envlag advise`. The result has `.outcome` and the confirmed `.changes`.
    """
    from dataclasses import replace

    from envlag.jobs.advise import stages
    from envlag.jobs.advise.answer import AdviseAnswer
    from envlag.jobs.flags import Flags

    wished = {"vary": vary, "keep": keep, "change_learning": change_learning}
    given = Flags.of(env=env, scenario=scenario, margin=margin, **wished, **flags)
    options, failing, subject = given.options(), given.failing(), given.subject("env")
    options = replace(options, wishes=given.wishes(subject))
    return AdviseAnswer.of(stages.advise(subject, options, _watcher.get())).failing_on(failing)


@_public
def show(
    env: Location | None = None,
    *,
    trust_paste: bool = False,
    extra: Several = None,
    group: Several = None,
    cpu_builds: bool = False,
    json: bool = False,
) -> "ShowAnswer":
    """Say how envlag understands an environment. Offline, and builds nothing.

    The result has `.python`, `.blas`, `.cuda`, `.packages` and `.warnings`.
    """
    from envlag.jobs import show
    from envlag.jobs.flags import Flags

    chosen = {"extra": extra, "group": group, "cpu_builds": cpu_builds}
    return show.show(Flags.of(env=env, trust_paste=trust_paste, json=json, **chosen))


@_public
def doctor(
    env: Location | None = None,
    *,
    build: bool = False,
    gpu: bool = False,
    runtime: str | None = None,
    trust_paste: bool = False,
    extra: Several = None,
    group: Several = None,
    cpu_builds: bool = False,
    json: bool = False,
) -> "DoctorAnswer":
    """Look, in seconds, for what commonly makes an environment slow.

    `env` is by default the python on PATH. Of a file only the text is read, unless `build` is set.
    The result has `.findings`, and with `gpu`, which takes minutes on a card, `.checks`.
    """
    from envlag.jobs.doctor import stages
    from envlag.jobs.flags import Flags

    chosen = {"extra": extra, "group": group, "cpu_builds": cpu_builds, "gpu": gpu}
    given = Flags.of(env=env, build=build, runtime=runtime, trust_paste=trust_paste, json=json, **chosen)
    return stages.doctor(given, _watcher.get())
