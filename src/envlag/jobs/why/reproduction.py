"""A confirmed cause, ready to paste into an upstream issue, with two small environment files."""

import json
import re
import shlex
import sys
from collections.abc import Collection, Iterable, Sequence

from packaging.utils import canonicalize_name

from envlag.differences.kinds import describe
from envlag.jobs import details
from envlag.jobs.why import host_view, view
from envlag.measure import work
from envlag.model import shell
from envlag.model.difference import Difference
from envlag.model.environment import FROM_HOST, Environment, Limits
from envlag.model.explanation import Explanation
from envlag.model.lock import Lock
from envlag.model.matrix import Cell
from envlag.model.quantities import exact_size
from envlag.model.run import Run
from envlag.model.scenario import Scenario
from envlag.model.secrets import MASK, masked_args
from envlag.model.trial import UNCOUNTED
from envlag.render.blocks import Block, Command, Items, Log, Paragraph, Section, Title
from envlag.render.redaction import shorten_paths
from envlag.render.samples import Samples
from envlag.render.sentences import count, format_cost, listed
from envlag.store import bundled

_PROBED = ("sitecustomize", "usercustomize", "org", "backports_abc", "cython_runtime")
"""Python and Cython try to import these whether or not they are installed."""


def blocks(run: Run) -> list[Block]:
    """Empty without a confirmed cause: a suspect is nothing to report upstream."""
    explanation, metric = run.result.explanation, run.plan.metric
    if not explanation or not explanation.causes:
        return []
    scenario, samples, fast = run.plan.matrix.scenarios[0], Samples(run), run.sides[0]
    names = listed([describe(cause.difference) for cause in explanation.causes])
    effect = "raises the peak memory of" if metric == "memory" else "slows down"
    effect = effect if len(explanation.causes) == 1 else effect.replace("s ", " ", 1)
    script = "" if _is_bundled(scenario) else _script(scenario)
    mean = samples.mean(scenario.name, fast, metric)
    usual = f" In {fast}: {format_cost(mean, samples.unit(scenario.name, fast, metric))}." if mean else ""
    own = _own_sides(run, explanation)
    steps = [
        *([] if own else _environments(run, explanation)),
        Paragraph("FAST and SLOW are two machines or images that differ as above." * ("FAST" in own)),
        Paragraph(f"The script is {script}; attach it." if script else ""),
        Command([" ".join(_command(run, scenario, own or ("fast.yaml", "slow.yaml")))]),
    ]
    return [
        Title(f"{names} {effect} {script or scenario.name}", ""),
        Paragraph(view.gap_sentence(run) + usual),
        *host_view.split(run),
        *view.causes(run),
        view.confirmation(run),
        *view.suspects(run),
        Section("Cannot be swapped, so not tested", [Items(explanation.unswappable)]),
        Section("Workaround", [Command(explanation.commands)]),
        Section("To reproduce", steps),
        host_view.evidence(run),
        Section("Host", [Items(details.host(run))]),
        Section("Method", [Paragraph(_method(run, explanation))]),
    ]


def _own_sides(run: Run, explanation: Explanation) -> Sequence[str]:
    """Those that no small file can stand for: two commits, two hosts, or two systems."""
    cells, kinds = run.plan.matrix.cells, {cause.difference.kind for cause in explanation.causes}
    commits = [cause.commits for cause in explanation.causes if cause.commits]
    if commits and cells[0].revision:
        return f"git:{commits[0].last_fast[:12]}", f"git:{commits[0].first_slow[:12]}"
    existing = [cell.environment.existing for cell in cells]
    if "host" in kinds or ("system" in kinds and any(existing)):
        is_image = all(cell.environment.apt == () for cell in cells) and all(
            each and each.kind == "image" for each in existing
        )
        return [_quoted(str(each)) for each in existing] if is_image else ("FAST", "SLOW")
    return ()


def _command(run: Run, scenario: Scenario, sides: Sequence[str]) -> list[str]:
    """Flags and values are joined where a value could be taken for a flag."""
    plan = run.plan
    flags = {
        "scenario": scenario.folder.name if _is_bundled(scenario) else _script(scenario),
        "module": scenario.module,
        "command": shlex.join(map(shorten_paths, masked_args(scenario.command))),
        "args": shlex.join(map(shorten_paths, masked_args(scenario.args))),
        "cost": scenario.cost,
        "rate": scenario.rate,
        "until": scenario.until,
        "count": str(scenario.count) if scenario.until and scenario.count > 1 else None,
        "for": scenario.duration and f"{scenario.duration:g}s",
        "metric": plan.metric if plan.metric != "time" else None,
        "runtime": plan.runtime if plan.runtime != "docker" else None,
    }
    words = ["envlag", "compare", "--baseline", sides[0], "--candidate", sides[1]]
    for flag, value in flags.items():
        if value:
            words.append(f"--{flag}{'=' if value.startswith('-') else ' '}{_quoted(value)}")
    return [*words, "--same-work"] if work.is_vouched_for(plan, scenario.name) else words


def _script(scenario: Scenario) -> str | None:
    return scenario.script and str((scenario.folder / scenario.script).relative_to(scenario.root))


def _is_bundled(scenario: Scenario) -> bool:
    return scenario.folder.parent == bundled.SCENARIOS


def _quoted(value: str) -> str:
    """Single quotes inside single quotes are unreadable, so double ones go where they mean the same."""
    is_plain = value.isprintable() and not re.search(r'["$`\\!]', value)
    return f'"{value}"' if "'" in value and is_plain else shell.quoted(value)


def _method(run: Run, explanation: Explanation) -> str:
    gap, counted = explanation.gap, [t for t in run.trials if t.purpose not in UNCOUNTED]
    level = f"; the interval holds at {gap.confidence * 100:.4g}%" if gap and gap.confidence else ""
    busy = sum(trial.outcome.disturbed for trial in counted)
    parts = [
        f"Measured with envlag {run.plan.envlag} on {run.plan.started:%Y-%m-%d}, a new process per launch.",
        f"The gap is from {count(gap.rounds, 'paired round')}{level}." if gap else "",
        f"The environments had {count(explanation.differences, 'difference')}.",
        "Mixes of the two were searched, and each cause was confirmed on fresh launches in both directions.",
        f"Other programs kept the host busy in {busy} of {len(counted)} measured launches." if busy else "",
    ]
    return " ".join(parts)


def _environments(run: Run, explanation: Explanation) -> list[Block]:
    """The fast side cut down to what the script imports, and the same with the causes."""
    fast, slow = (run.locks.get(side) for side in run.sides)
    if not fast or not slow:
        return []
    environment = run.plan.matrix.cells[0].environment
    moved = [d for cause in explanation.causes for d in (cause.difference, *cause.coupled, *cause.carried)]
    changed = {d.name.removesuffix(" (conda)") for d in moved if d.kind == "package"}
    kept, unknown = _needed(run, environment, fast)
    same = [(name, fast) for name in sorted(kept - changed)]

    def file(lock: Lock, values: Sequence[str | None], cell: Cell) -> str:
        texts = {name for name, value in cell.environment.params.items() if isinstance(value, str)}
        packages = [*same, *((name, lock) for name in sorted(changed))]
        return _file(environment, fast, lock, packages, list(zip(moved, values, strict=True)), texts)

    local = [
        package.name for package in fast.pypi + slow.pypi if package.origin == "local" or package.content
    ]
    return [
        Paragraph("`fast.yaml`"),
        Log(file(fast, [d.before for d in moved], run.plan.matrix.cells[0]), "yaml"),
        Paragraph("`slow.yaml`"),
        Log(file(slow, [d.after for d in moved], run.plan.matrix.cells[1]), "yaml"),
        Paragraph(
            "These are cut down from the environments that were measured, and were not run in this form."
        ),
        Items(_caveats(environment, moved, unknown, local)),
    ]


def _needed(run: Run, environment: Environment, lock: Lock) -> tuple[set[str], list[str]]:
    """The packages to keep, and the imported modules that no package's name gave away."""
    scenario = run.plan.matrix.scenarios[0]
    script = (scenario.script or "").removesuffix(".py")
    modules = {module for profile in run.profiles.values() for module in profile.modules}
    modules -= {*sys.stdlib_module_names, script, *_PROBED}
    installed = lock.distributions
    kept, unknown = set(scenario.needs), []
    for module in sorted(module for module in modules if not module.startswith(("_", "envlag"))):
        name = canonicalize_name(module)
        owners = {name, f"py{name}", f"python-{name}", f"{name}-py", f"{name}-python"} & installed.keys()
        kept |= owners
        unknown += [] if owners else [module]
    # Any of the packages asked for may be what provides an unknown module, or a command's programs.
    if unknown or scenario.command or not any(profile.modules for profile in run.profiles.values()):
        kept |= {canonicalize_name(_named(spec)) for spec in environment.pip}
        kept |= {_named(spec) for spec in environment.conda}
    return kept, unknown if environment.existing else []


def _named(spec: str) -> str:
    return re.split(r"[^\w.-]", spec.rpartition("::")[2], maxsplit=1)[0]


def _file(
    environment: Environment,
    fast: Lock,
    own: Lock,
    packages: Sequence[tuple[str, Lock]],
    settings: Sequence[tuple[Difference, str | None]],
    texts: Collection[str],
) -> str:
    """`texts` names the parameters that are text, whatever they look like."""
    kinds = {difference.kind for difference, _ in settings}
    blas = (own if "blas" in kinds else fast).blas
    pins = [pin for name, lock in packages if (pin := _pin(name, lock))]
    groups: dict[str, dict[str, object]] = {"env": {}, "limit": _limits(environment.limits), "param": {}}
    base = environment.base
    for difference, value in settings:
        if difference.kind == "base" and not _is_existing(value):
            base = value
        elif difference.kind in groups and _can_be_written(difference):
            groups[difference.kind].pop(difference.name, None)
            if value is not None:
                is_text = difference.kind == "env" or (
                    difference.kind == "param" and difference.name in texts
                )
                groups[difference.kind][difference.name] = value if is_text else _parsed(value)
    uses_blas = "blas" in kinds or any(name == "numpy" for name, _ in packages)
    keys = {
        "python": own.python if "python" in kinds else fast.python_minor,
        "blas": blas if uses_blas and ("blas" in kinds or blas != "pip") else None,
        "cuda": (own if "cuda" in kinds else fast).cuda,
        "base": base if kinds & {"base", "system"} else None,
        "apt": [d.name for d, value in settings if d.kind == "system" and value],
        "conda": list(dict.fromkeys(spec for source, spec in pins if source == "conda")),
        "pip": [spec for source, spec in pins if source == "pip"],
        "env": groups["env"],
        "limits": groups["limit"],
        "params": groups["param"],
    }
    return "\n".join(f"{key}: {_yaml(value)}" for key, value in keys.items() if value)


def _yaml(value: object) -> str:
    """JSON is YAML too, but YAML takes fewer characters as they are."""
    text = json.dumps(value, ensure_ascii=False)
    return "".join(each if each.isprintable() else f"\\U{ord(each):08x}" for each in text)


def _pin(name: str, lock: Lock) -> tuple[str, str] | None:
    if wheel := next((package for package in lock.pypi if package.name == name), None):
        return None if wheel.origin == "local" or wheel.content else ("pip", f"{name}=={wheel.version}")
    conda = next((p for p in lock.conda if name == p.name or name in p.provides), None)
    if not conda or conda.name == "python":
        return None
    # The `blas` key decides where numpy comes from.
    if name == "numpy":
        return "pip", f"numpy=={conda.version}"
    return "conda", f"{conda.name}=={conda.version}"


def _limits(limits: Limits) -> dict[str, object]:
    given = {name: value for name, value in limits.model_dump().items() if value}
    return {name: exact_size(value) if name in ("memory", "shm") else value for name, value in given.items()}


def _parsed(text: str) -> object:
    try:
        return json.loads(text)
    except ValueError:
        return text


def _is_existing(base: str | None) -> bool:
    return (base or "").startswith(("image:", "python:/", "dockerfile:/"))


def _can_be_written(difference: Difference) -> bool:
    """Not a masked secret, a path of this host, a mount, or two builds of one version."""
    before, after = difference.before or "", difference.after or ""
    if any(MASK in side or shorten_paths(side) != side for side in (before, after)):
        return False
    if difference.kind == "limit":
        return difference.name in Limits.model_fields
    if difference.kind == "base":
        return not (_is_existing(before) or _is_existing(after))
    if FROM_HOST in (before, after) or difference.kind == "commit":
        return False
    return difference.kind in ("env", "param") or before.split(" (")[0] != after.split(" (")[0]


def _caveats(
    environment: Environment, moved: Sequence[Difference], unknown: Sequence[str], local: Iterable[str]
) -> list[str]:
    written = {d.name for d in moved if d.kind in ("env", "param")}
    withheld = sorted({*environment.env, *environment.pass_env, *environment.params} - written)
    caveats = [
        f"The files do not express {describe(d)}; set that by hand." for d in moved if not _can_be_written(d)
    ]
    if withheld:
        caveats.append(f"The values of {listed(withheld)} are left out, as they may be private.")
    if names := sorted(set(local)):
        caveats.append(f"{listed(names)} did not come from an index, and must be added by hand.")
    if unknown:
        caveats.append(f"The script also imported {', '.join(unknown)}.")
    return caveats
