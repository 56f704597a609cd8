"""A confirmed cause as Markdown, ready to paste into an upstream issue."""

import re
import shlex
from collections.abc import Iterator

from envlag.model import shell
from envlag.model.explanation import Explanation
from envlag.model.run import Run
from envlag.model.scenario import Scenario
from envlag.render import causes, facts, minimal, run_markdown, sentences
from envlag.render.markdown import bullets, escape, fenced
from envlag.render.samples import Samples
from envlag.store import bundled


def render(run: Run) -> str:
    """Empty without a confirmed cause: a suspect is nothing to report upstream."""
    explanation = run.result.explanation
    if not explanation or not explanation.causes:
        return ""
    return "\n\n".join(filter(None, _blocks(run, explanation))) + "\n"


def _blocks(run: Run, explanation: Explanation) -> Iterator[str]:
    scenario, samples = run.plan.matrix.scenarios[0], Samples(run)
    names = sentences.listed([str(cause.difference) for cause in explanation.causes])
    effect = "raises the peak memory of" if run.plan.metric == "memory" else "slows down"
    effect = effect if len(explanation.causes) == 1 else effect.replace("s ", " ", 1)
    subject = scenario.name if _is_bundled(scenario) else scenario.script or scenario.name
    yield f"# {escape(f'{names} {effect} {subject}')}"
    medians = [
        f"{typical} in {side}"
        for side in causes.sides(run)
        if (typical := samples.typical(scenario.name, side, run.plan.metric))
    ]
    yield escape(
        f"{sentences.gap_sentence(run)} {f'Medians: {sentences.listed(medians)}.' if medians else ''}"
    )
    yield from run_markdown.findings(run, explanation)
    if explanation.commands:
        yield "## Workaround"
        yield fenced("\n".join(explanation.commands), "sh")
    yield "## To reproduce"
    if files := minimal.environments(run, explanation):
        yield "`fast.yaml`"
        yield fenced(files.fast, "yaml")
        yield "`slow.yaml`"
        yield fenced(files.slow, "yaml")
        yield "These are cut down from the environments that were measured, and were not run in this form."
        yield bullets(files.caveats)
    if scenario.script and not _is_bundled(scenario):
        yield escape(f"The script is {scenario.script}; attach it.")
    yield fenced(" ".join(_command(run, scenario)), "sh")
    yield "## Host"
    yield bullets(f"{name}: {value}" for name, value in facts.host(run).items())
    yield "## Method"
    yield escape(_method(run, explanation))


def _command(run: Run, scenario: Scenario) -> list[str]:
    """Flags and values are joined where a value could be taken for a flag."""
    plan = run.plan
    flags = {
        "scenario": scenario.folder.name if _is_bundled(scenario) else scenario.script,
        "module": scenario.module,
        "args": shlex.join(scenario.args),
        "cost": scenario.cost,
        "rate": scenario.rate,
        "until": scenario.until,
        "count": str(scenario.count) if scenario.until and scenario.count > 1 else None,
        "for": scenario.duration and f"{scenario.duration:g}s",
        "metric": plan.metric if plan.metric != "time" else None,
        "runtime": plan.runtime if plan.runtime != "docker" else None,
    }
    words = ["envlag", "compare", "--baseline", "fast.yaml", "--candidate", "slow.yaml"]
    for flag, value in flags.items():
        if value:
            words.append(f"--{flag}{'=' if value.startswith('-') else ' '}{_quoted(value)}")
    return words


def _is_bundled(scenario: Scenario) -> bool:
    return scenario.folder.parent == bundled.SCENARIOS


def _quoted(value: str) -> str:
    """Single quotes inside single quotes are unreadable, so double ones go where they mean the same."""
    is_plain = value.isprintable() and not re.search(r'["$`\\!]', value)
    return f'"{value}"' if "'" in value and is_plain else shell.quoted(value)


def _method(run: Run, explanation: Explanation) -> str:
    gap, counted = explanation.gap, [t for t in run.trials if t.purpose not in ("warmup", "profile")]
    level = f"; the interval holds at {gap.confidence * 100:.4g}%" if gap and gap.confidence else ""
    busy = sum(trial.outcome.disturbed for trial in counted)
    parts = [
        f"Measured with envlag {run.plan.envlag} on {run.plan.started:%Y-%m-%d}, a new process per launch.",
        f"The gap is from {sentences.count(gap.rounds, 'paired round')}{level}." if gap else "",
        f"The environments had {sentences.count(explanation.differences, 'difference')}.",
        "Mixes of the two were searched, and each cause was confirmed on fresh launches in both directions.",
        f"Other programs kept the host busy in {busy} of {len(counted)} measured launches." if busy else "",
    ]
    return " ".join(parts)
