"""The answer of `why` in words. The terminal prints it, so nothing heavy is imported."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from envlag.differences.kinds import setting
from envlag.model.difference import Difference
from envlag.model.explanation import Cause, Check, Explanation, Releases
from envlag.model.run import Run
from envlag.render import sentences
from envlag.render.sentences import NEARLY_ALL, count, format_ratio, format_share, listed

_SUSPECTS_SHOWN = 8
_ALIGNED_UP_TO = 64
"""A longer label does not push every other arm's ratio off the terminal."""


@dataclass(frozen=True)
class Arm:
    """One mix of the confirmation, as it is said."""

    label: str
    effect: str
    check: Check


def answer(run: Run) -> list[tuple[str, str]]:
    """Each line with its style: `headline`, `cause`, `fix` or `plain`. An empty line parts the blocks."""
    explanation = run.result.explanation
    if not explanation:
        return [(sentences.headline(run), "headline")]
    opening = [sentences.gap_sentence(run)]
    if not explanation.causes:
        opening = list(dict.fromkeys([*opening, sentences.headline_sentences(run)[0]]))
    blocks = [
        [(" ".join(filter(None, opening)), "headline"), *_plain(explanation.reason.splitlines())],
        list(_causes(run, explanation)),
        _plain(_suspects(explanation)),
        _plain(_unswappable(explanation)),
        [(f"{'' if i else 'Fix:':7}{command}", "fix") for i, command in enumerate(explanation.commands)],
    ]
    return [line for block in blocks if block for line in [("", "plain"), *block]][1:]


def sides(run: Run) -> tuple[str, str]:
    """The names of the fast side and the slow one."""
    cells = run.plan.matrix.cells
    return cells[0].name, cells[-1].name


def details(run: Run, cause: Cause) -> list[str]:
    """What must be read beside a cause, as sentences."""
    lines = []
    if cause.only_with:
        bad = "uses more memory" if run.plan.metric == "memory" else "is slow"
        lines.append(f"It {bad} only together with {_named(cause.only_with)}.")
    if cause.coupled:
        lines.append(f"It is coupled with {_named(cause.coupled)}: no mix can tell them apart.")
    if cause.carried:
        verb = "was" if len(cause.carried) == 1 else "were"
        lines.append(f"It needs {_named(cause.carried)}, which {verb} not shown to matter.")
    if cause.releases:
        lines += _releases(cause.releases, run.plan.metric == "memory")
    return lines


def remainder(explanation: Explanation) -> str:
    """What the causes leave. Other differences are cleared only where nothing is left to suspect."""
    causes = explanation.causes
    if not causes:
        return ""
    said = []
    if len(causes) > 1:
        said.append(f"Together they explain {format_share(explanation.explained)} of the gap.")
    named = {d.key for cause in causes for d in (cause.difference, *cause.coupled, *cause.carried)}
    others = explanation.differences - len(named)
    left = 1 - explanation.explained
    if explanation.explained < NEARLY_ALL or (explanation.suspects and left >= 0.005):
        said.append(f"{format_share(left)} of the gap is left unexplained.")
    elif others > 0 and not explanation.suspects:
        said.append(f"{count(others, 'other difference')} {'does' if others == 1 else 'do'} not matter.")
    return " ".join(said)


def arms(run: Run) -> list[Arm]:
    """The confirmation. A side is 1 or the gap, and a mix with two roles is one measurement."""
    explanation = run.result.explanation
    if not explanation:
        return []
    seen = set(sides(run))
    said = []
    order = ("fast_with", "slow_without", "alone", "left_out", "control")
    checks = [check for role in order for check in explanation.checks if check.role == role]
    for check in checks:
        if check.cell not in seen or check.role in order[:2]:
            said.append(Arm(_label(run, explanation, check), _effect(run, check.ratio), check))
        seen.add(check.cell)
    return said


def _plain(lines: Sequence[str]) -> list[tuple[str, str]]:
    return [(line, "plain") for line in lines]


def _named(differences: Sequence[Difference]) -> str:
    return listed([str(difference) for difference in differences])


def _causes(run: Run, explanation: Explanation) -> Iterator[tuple[str, str]]:
    for cause in explanation.causes:
        yield f"Cause: {cause.difference}. It explains {format_share(cause.share)} of the gap.", "cause"
        yield from _plain([f"  {line}" for line in details(run, cause)])
    if rest := remainder(explanation):
        yield rest, "plain"
    if confirmation := arms(run):
        yield "", "plain"
        verb = "Confirmed" if explanation.causes else "Measured"
        yield f"{verb} against {sides(run)[0]}:", "plain"
        width = min(max(len(arm.label) for arm in confirmation), _ALIGNED_UP_TO)
        yield from _plain([f"  {arm.label:{width}}   {arm.effect}" for arm in confirmation])


def _releases(releases: Releases, memory: bool) -> list[str]:
    fast, slow = ("lean", "heavy") if memory else ("fast", "slow")
    if releases.exact:
        lines = [f"Last {fast} release: {releases.last_fast}. First {slow} release: {releases.first_slow}."]
    else:
        lines = [
            f"{releases.last_fast} is {fast} and {releases.first_slow} is {slow}; "
            "the change was not narrowed to one release."
        ]
    if unusable := releases.unusable:
        verb = "does" if len(unusable) == 1 else "do"
        lines.append(f"Between them, {listed(unusable)} {verb} not install or run.")
    if releases.newest:
        states = {"fast": f"is {fast}", "slow": f"is {slow}"}
        state = states.get(releases.newest_speed or "", "could not be judged")
        lines.append(f"The newest release, {releases.newest}, {state}.")
    return lines


def _label(run: Run, explanation: Explanation, check: Check) -> str:
    fast, slow = sides(run)
    causes = [cause.difference for cause in explanation.causes]
    if check.role == "slow_without":
        undone = listed([setting(d, d.before) for d in causes]) if len(causes) == 1 else ""
        return f"{slow} with {undone or _every(causes) + ' undone'}"
    if check.role == "fast_with":
        return f"{fast} with {setting(causes[0], causes[0].after) if len(causes) == 1 else _every(causes)}"
    if not (about := check.cause):
        return check.cell
    one = setting(about, about.after)
    if check.role == "alone":
        return f"{fast} with {one} alone"
    taken = next((mix.taken for mix in explanation.mixes if mix.cell == check.cell), None)
    if taken is None:
        return f"{'mix without' if check.role == 'left_out' else 'control for'} {one}"
    held = [setting(d, d.after) for d in causes if d.key in taken]
    # What a cause carries stays in when it is left out, so that only the cause can take the blame.
    carried = {d.key for cause in explanation.causes if cause.difference == about for d in cause.carried}
    needs = [f"what {one} needs"] if about.key not in taken and carried.intersection(taken) else []
    if check.role == "left_out" and len(held) == len(causes) - 1 > 1:
        return f"{fast} with all causes but {one}"
    if needs:
        return f"{fast} with {listed(held + needs) if held else f'only {needs[0]}'}"
    if check.role == "left_out" and len(held) == 1:
        return f"{fast} with {held[0]}, without {one}"
    return f"control {'with' if about.key in taken else 'without'} {one}"


def _every(causes: Sequence[Difference]) -> str:
    return {0: "the suspects", 2: "both causes"}.get(len(causes), f"all {len(causes)} causes")


def _effect(run: Run, ratio: float) -> str:
    if run.plan.metric == "memory":
        return f"{format_ratio(ratio)} the memory"
    # An arm has few rounds and no interval, so a small excess is not called slower.
    return format_ratio(ratio) + (" slower" if ratio >= run.plan.min_gap else "")


def _suspects(explanation: Explanation) -> list[str]:
    suspects = explanation.suspects
    if not suspects:
        return []
    more = len(suspects) - _SUSPECTS_SHOWN
    return [
        "Suspect, not proven:" if len(suspects) == 1 else "Suspects, not proven, likeliest first:",
        *(f"  {suspect}" for suspect in suspects[:_SUSPECTS_SHOWN]),
        *([f"  and {more:,} more"] if more > 0 else []),
    ]


def _unswappable(explanation: Explanation) -> list[str]:
    lines = [f"  {what}" for what in explanation.unswappable]
    return ["Cannot be swapped, so not tested:", *lines] if lines else []
