"""Makes a function a task, with a flag for each parameter and a line of help for each flag."""

import inspect
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from invoke.context import Context
from invoke.exceptions import Exit
from invoke.parser.argument import Argument
from invoke.tasks import Task

from envlag import api

if TYPE_CHECKING:
    from envlag.cli.terminal import Terminal
    from envlag.jobs.answer import Answer

Body = Callable[..., "Answer | None"]
"""Takes the terminal, and then the flags. It returns no answer where it has shown its own."""
Repeated = Sequence[str]
TASKS: list[Task[Any]] = []

ENV = "an environment file, a paste, a project, a venv, image:TAG, python:PATH or dockerfile:PATH"
_SIDE = f"git:REV, ssh://HOST/PATH/TO/python, {ENV}"
FOR_COMMITS = "One environment for the git:REV sides, in place of each commit's own."
PICKING = ("trust_paste", "extra", "group", "cpu_builds")
COMPARING = "Exit with 4 on: slower, maybe_slower (undecided, up to 1.5x or more), faster, inconclusive."
SCENARIOS = "In place of the matrix's scenarios: a .py file, a notebook, a folder or a name. May be repeated."

HELP = {
    "args": "The script's arguments, split as a shell would.",
    "baseline": f"What to compare with: {_SIDE}.",
    "budget": "Time to spend on trials, such as 90s or 1h. Default: 10m, or a matrix's own.",
    "candidate": f"What may be slower: {_SIDE}.",
    "cluster": "Measure on the hosts of a running Ray cluster: its head's HOST:PORT, or auto.",
    "command": 'In place of --scenario: a command on the side\'s PATH, such as "pytest -q tests".',
    "cost": "A regular expression for a number in the output, lower being better.",
    "count": "How many lines must match --until. Default: 1.",
    "cpu_builds": "Install CPU builds in place of torch's and JAX's gigabytes of CUDA.",
    "deadline": "A trial that takes longer has timed out. Default: the budget, and at least 1m.",
    "downloads": "Remove the downloaded and unpacked packages too.",
    "dry_run": "Only say what would be removed.",
    "env": f"One environment in place of a matrix: {ENV}.",
    "extra": "Also install this extra of a project. May be repeated.",
    "fail_on": "Exit with 4 on this verdict: slower, faster, inconclusive, or several with commas.",
    "fast": f"The side that is fast: {_SIDE}.",
    "for_": "End the script after this long. Needs --cost, --rate or --metric memory.",
    "group": "Also install this dependency group of a project. May be repeated.",
    "json": "Print one JSON object, and everything else to standard error.",
    "margin": "A gap smaller than this counts as the same. Default: 10%.",
    "mark": "A regular expression for a line that ends one unit of work. Default: envlag looks for one.",
    "matrix": "A bundled matrix or a matrix file. Default: quick.",
    "method": "How the sides are launched: whole, turns or duet. Default: by what the warm-up shows.",
    "metric": "What is compared: time or memory. Default: time.",
    "min_gap": "The gap that must be ruled out to say that there is none. Default: 1.25.",
    "module": "Run `python -m NAME` in place of a file.",
    "newest": "Where a package is a cause, also say whether its newest release is fast again.",
    "only": "Keep these cells and the baseline: a name, a glob or AXIS=VALUE. May be repeated.",
    "rate": "A regular expression for a number in the output, higher being better.",
    "refresh": "Resolve packages anew, and not from a stored lock.",
    "resume": "A run's folder, to continue. With --budget, that is the new total.",
    "run": "A run's folder. Default: the latest.",
    "runs": "Remove the stored runs too.",
    "runtime": "docker, podman, apptainer or local. Default: the first of them that works.",
    "same_work": "The sides do the same work, however they end and whatever they print.",
    "save": "Keep the locks beside the matrix file, where later runs find them first.",
    "scenario": "A .py file, a notebook, a scenario folder or a bundled name.",
    "slow": f"The side that is slow: {_SIDE}.",
    "source": "A clone of a package's source. Where that package is a cause, go on to its first slow commit.",
    "trust_paste": "Use a paste's indexes, channels and addresses, and build its source on the host.",
    "until": "A regular expression. End the script at a line that matches.",
}


class _Task(Task[Any]):
    def get_arguments(self, ignore_unknown_help: bool | None = None) -> list[Argument]:
        """Invoke uses up the lines of help as it reads them, and a second reader would find none."""
        lines = dict(self.help)
        arguments = super().get_arguments(ignore_unknown_help)
        self.help = lines
        return arguments


def task(*shared: str, **own_help: str) -> Callable[[Body], None]:
    """For a task outside the API. `own_help` is for flags that HELP lacks, or that mean something else here.

    The flags named in `shared` reach the body as one `flags`, and each other parameter is a flag too.
    """

    def register(body: Body) -> None:
        def with_flags(screen: "Terminal", **given: Any) -> "Answer | None":
            from envlag.jobs.flags import Flags

            flags = Flags.of(**{name: given.pop(name) for name in shared})
            return body(screen, flags, **given)

        _, *own = inspect.signature(body).parameters.values()
        common = {**inspect.signature(api.run).parameters, **inspect.signature(api.show).parameters}
        parameters = [*(each for each in own if each.name != "flags"), *(common[name] for name in shared)]
        parameters.sort(key=lambda each: each.name not in ("matrix", "only", "env"))  # these head the help
        name, summary = body.__name__.rstrip("_"), inspect.getdoc(body) or ""
        _register(name, summary, with_flags if shared else body, parameters, own_help)

    return register


def task_of(function: Callable[..., "Answer"], example: str = "", **own_help: str) -> None:
    """For a function of the API, whose keywords become the flags."""

    def body(_: "Terminal", **flags: object) -> "Answer":
        return function(**flags)

    name, summary = function.__name__, (function.__doc__ or "").partition("\n")[0]
    summary += f"\n\nExample: envlag {name} {example}" if example else ""
    _register(name, summary, body, inspect.signature(function).parameters.values(), own_help)


def _register(
    name: str, summary: str, body: Body, parameters: Iterable[inspect.Parameter], own_help: Mapping[str, str]
) -> None:
    def run(context: Context, json: bool = False, **flags: object) -> None:
        from envlag.cli.terminal import add_to_step_summary, terminal

        if "dry_run" in flags and context.config.run.dry:  # `invoke clean --dry`
            flags["dry_run"] = True
        with terminal(json) as screen, api.watched_by(screen):
            if answer := body(screen, **flags):
                add_to_step_summary(answer.step_summary(), screen)
                screen.show(answer)
        if answer and answer.exit_code:
            raise Exit(code=answer.exit_code)

    kinds = {each.name: each for each in parameters}
    repeated = [
        flag for flag, each in kinds.items() if each.annotation in (Repeated, api.Several, api.Varied)
    ]
    defaults = {flag: None if flag in repeated else each.default for flag, each in kinds.items()}
    defaults["json"] = False
    run.__doc__ = summary
    run.__signature__ = inspect.Signature(  # type: ignore[attr-defined]
        [
            inspect.Parameter(flag, inspect.Parameter.KEYWORD_ONLY, default=default)
            for flag, default in {"context": None, **defaults}.items()
        ]
    )
    lines = {flag: {**HELP, **own_help}[flag] for flag in defaults}
    TASKS.append(_Task(run, name=name, auto_shortflags=False, iterable=repeated, help=lines))
