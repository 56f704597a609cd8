"""The answer of `why`: the gap, its causes and the fix. It claims no more than was shown."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from envlag.differences.kinds import describe, setting
from envlag.jobs import details, view
from envlag.jobs.why import charts, host_view, stacks
from envlag.model.difference import Difference
from envlag.model.explanation import Cause, Check, Commits, Explanation, Releases
from envlag.model.run import Metric, Run
from envlag.model.verdict import Comparison, Verdict
from envlag.render import sentences, svg
from envlag.render.blocks import (
    Block,
    Command,
    Entry,
    Headline,
    Items,
    Link,
    Paragraph,
    Section,
    Table,
)
from envlag.render.sentences import NEARLY_ALL, format_interval, format_ratio, format_share, listed

_SUSPECTS_SHOWN = 5
_ROUGH = 0.01
_WORTH_A_LEAD = 0.1
"""Of the slow side's profile. One launch of each side cannot show a smaller change."""


def headline(run: Run) -> Headline:
    """For where one line must do, so it begins with the cause."""
    explanation = _explanation(run)
    if not (names := [cause.difference for cause in explanation.causes]):
        return _opening(run)
    word = explanation.remainder and explanation.remainder.word
    if word == "slower" or (explanation.explained < NEARLY_ALL and word not in ("same", "faster")):
        lead = f"{format_share(explanation.explained)} of the gap comes from {_named(names)}."
    else:
        lead = f"The {'cause is' if len(names) == 1 else 'causes are'} {_named(names)}."
    return Headline(lead, _opening(run).whole)


def answer(run: Run, folder: Path) -> list[Block]:
    result, explanation = run.result, _explanation(run)
    fix: list[Block] = [Command(explanation.commands, "Fix")]
    if explanation.fix:
        undone = "that" if len(_searched(explanation)) == 1 else "those"
        fix.append(Link(f"The slow environment with only {undone} undone", explanation.fix, folder))
    unsaid = [each for each in result.unequal if each.reason != explanation.reason]
    return [
        _opening(run),
        Section("", [Paragraph(line) for line in explanation.reason.splitlines()]),
        Section("", host_view.split(run)),
        Section("", causes(run), id="causes"),
        Section("", fix, id="fix"),
        view.problems(result.but(unequal=unsaid)),
        Section("", list(_leads(run)), id="lead"),
        confirmation(run),
        host_view.evidence(run),
        *suspects(run),
        *(_asides(run) if _is_open(run) else ()),
        Items([*view.notes(result.comparisons), *result.notices]),
    ]


def detail(run: Run) -> list[Block]:
    leads = [[describe(lead.difference), "; ".join(lead.reasons)] for lead in _explanation(run).leads]
    table = Table(["difference", "why it was tried early"], leads if _is_open(run) else [], kind="even")
    return [
        *(() if _is_open(run) else _asides(run)),
        charts.profiles(run),
        Section("Leads, not proven", [table], "page", id="leads"),
        charts.search_path(run),
        *details.of(run),
    ]


def cause_paragraph(cause: Cause, metric: Metric) -> Paragraph:
    """The one way in which a cause is said, with what must be read beside it."""
    bad = "uses more memory" if metric == "memory" else "is slow"
    lines = []
    if cause.only_with:
        lines.append(f"It {bad} only together with {_named(cause.only_with)}.")
    if cause.undo_with:
        lines.append(f"Undo it together with {_named(cause.undo_with)}, since each {bad} alone.")
    if cause.coupled:
        lines.append(f"It can only be installed with {_named(cause.coupled)}, so either may be to blame.")
    if cause.carried:
        verb = "was" if len(cause.carried) == 1 else "were"
        lines.append(f"It needs {_named(cause.carried)}, which {verb} not shown to matter.")
    if cause.releases:
        lines += _releases(cause.releases, metric)
    if cause.commits:
        return _commit_paragraph(cause, cause.commits)
    # The error of a split between several causes is not known, and is often ten points.
    about = "about " * (not cause.share_interval and _ROUGH < cause.share < NEARLY_ALL)
    text = (
        f"{describe(cause.difference)}. It explains {about}{_of_the_gap(cause.share, cause.share_interval)}."
    )
    return Paragraph(text, "slower", "Cause", lines, cause.share)


def _commit_paragraph(cause: Cause, found: Commits) -> Paragraph:
    fast, slow = found.last_fast[:7], found.first_slow[:7]
    text, lines = f'commit {slow}, "{found.subject}".', [f"Its parent {fast} is fast."]
    if found.is_undone:
        text, lines = f'the lack of commit {fast}, "{found.subject}".', [f"Its parent {slow} is slow."]
    elif not found.exact:
        broken = listed([commit[:7] for commit in found.unusable])
        text = f"a commit after {fast}, up to {slow}."
        lines = [f"Between them, {broken} did not run." if broken else "It was not narrowed to one."]
    if cause.brought:
        lines.append(f"It {'changes' if cause.share else 'came with'} {_named(cause.brought)}.")
    share = f" It explains {_of_the_gap(cause.share, None)}." if cause.share else ""
    return Paragraph(text + share, "slower", "Cause", lines, cause.share or None)


def causes(run: Run) -> list[Paragraph]:
    """Each cause, what is left without them, and what works the other way."""
    explanation, metric = _explanation(run), run.plan.metric
    lines = []
    if len(_searched(explanation)) > 1 and not explanation.split:
        together = _of_the_gap(explanation.explained, explanation.explained_interval)
        lines.append(f"Together they explain {together}.")
    if explanation.causes and (remainder := explanation.remainder):
        lines.append(
            _remainder(remainder, "it" if len(_searched(explanation)) == 1 else "them", metric, run.sides)
        )
    for each in explanation.opposed:
        effect = f"{format_ratio(each.ratio)} {'leaner' if metric == 'memory' else 'faster'}"
        lines.append(f"{describe(each.difference)} makes {run.sides[1]} {effect}.")
    return [*(cause_paragraph(cause, metric) for cause in explanation.causes), *map(Paragraph, lines)]


def confirmation(run: Run) -> Section:
    """The two sides are left out, and a mix with two roles is one measurement."""
    explanation, seen = _explanation(run), set(run.sides)
    order = ("fast_with", "slow_without", "alone", "kept", "left_out", "control")
    scale = svg.linear_scale([1, *(check.ratio for check in explanation.checks)])
    rows: list[list[str | Entry]] = []
    for check in (check for role in order for check in explanation.checks if check.role == role):
        is_the_yardstick = check.ratio == 1 and not check.interval  # a rebuilt copy of the fast side
        if (check.cell not in seen and not is_the_yardstick) or check.role in order[:2]:
            ratio = format_ratio(check.ratio)
            bar = svg.strip([svg.bar(scale, 0, check.ratio, "mixed", 2, 6)], 10, ratio)
            interval = format_interval(check.interval) if check.interval else ""
            rows.append([_label(run, check), Entry(drawing=bar), ratio, interval, str(check.rounds)])
        seen.add(check.cell)
    what = "memory" if run.plan.metric == "memory" else "cost"
    columns = [
        "confirmed with" if explanation.causes else "measured",
        "",
        f"{what} over {(explanation.between or run.sides)[0]}'s",
    ]
    return Section("", [Table([*columns, "interval", "rounds"], rows, (2, 3, 4))], id="confirmation")


def suspects(run: Run) -> list[Block]:
    names = [describe(each) for each in _explanation(run).suspects] if _is_open(run) else []
    shown, rest = names[:_SUSPECTS_SHOWN], names[_SUSPECTS_SHOWN:]
    blocks: list[Block] = [
        Items(shown),
        Section("", [Paragraph(f"and {len(rest):,} more")] * bool(rest), "terminal"),
        Section(f"{len(rest):,} more", [Items(rest)], "reports", folded=True),
    ]
    title = "Suspect, not proven" if len(names) == 1 else "Suspects, not proven, likeliest first"
    return [Section(title, blocks, id="suspects")]


def gap_sentence(run: Run) -> str:
    """Empty where the sides were not compared."""
    if not (gap := _explanation(run).gap):
        return ""
    between = _between(gap, run.plan.metric, run.sides)
    measured = next(iter(run.result.comparisons), between)
    return sentences.describe(between.but(contended=measured.contended, cores=measured.cores))


def _explanation(run: Run) -> Explanation:
    assert run.result.explanation
    return run.result.explanation


def _searched(explanation: Explanation) -> list[Difference]:
    """The causes that mixes were made of."""
    return [
        each.difference for each in explanation.causes if not each.commits and each.difference.kind != "host"
    ]


def _asides(run: Run) -> list[Block]:
    """Part of the answer while a gap is left. After that they are only for the record."""
    return [
        Section("Cannot be swapped, so not tested", [Items(_explanation(run).unswappable)]),
        view.hints(run),
    ]


def _between(verdict: Verdict, metric: Metric, sides: tuple[str, str]) -> Comparison:
    return Comparison(scenario="", metric=metric, baseline=sides[0], candidate=sides[1], verdict=verdict)


def _opening(run: Run) -> Headline:
    explanation, gap = _explanation(run), gap_sentence(run)
    if run.result.unequal:
        said = ["{} and {} were not compared, since they did not do the same work.".format(*run.sides)]
    elif explanation.outcome != "no_gap":
        said = [gap, "" if explanation.causes else "No cause was confirmed."]
    elif explanation.host_differences is not None:
        said = [gap, "The software does not explain it here."]
    else:
        said = [gap or "There is nothing to explain."]
    first, *others = filter(None, [*said, "" if run.result.complete else "The run is unfinished."])
    return Headline(first, " ".join(others))


def _is_open(run: Run) -> bool:
    """Whether a gap may be left that the causes do not account for."""
    explanation, slowest = _explanation(run), 1 + run.plan.margin
    if not explanation.causes:
        return True
    if len(_searched(explanation)) < len(explanation.causes):
        return explanation.explained < NEARLY_ALL and bool(explanation.suspects)
    if (remainder := explanation.remainder) and remainder.word != "inconclusive":
        return remainder.word == "slower"
    left = (
        [remainder.ratio] if remainder else [c.ratio for c in explanation.checks if c.role == "slow_without"]
    )
    most = explanation.explained_interval[1] if explanation.explained_interval else explanation.explained
    return most < NEARLY_ALL and all(ratio > slowest for ratio in left)


def _remainder(verdict: Verdict, them: str, metric: Metric, sides: tuple[str, str]) -> str:
    figures = f"{format_ratio(verdict.ratio)} ({format_interval(verdict.interval)})"
    if verdict.word == "same":
        return f"Undoing {them} closes the gap."
    if verdict.word == "slower":
        return f"With {them} undone, a gap of {figures} remains."
    if verdict.word == "faster":
        return f"With {them} undone, {sentences.describe(_between(verdict, metric, sides))}"
    what = "memory" if metric == "memory" else "cost"
    return f"With {them} undone, {sides[1]} has {figures} the {what} of {sides[0]}."


def _of_the_gap(share: float, interval: tuple[float, float] | None) -> str:
    low, high = (f"{min(max(end, 0), 1):.0%}" for end in interval or (0, 0))
    return f"{format_share(share)} of the gap" + f" ({low} to {high})" * (low != high)


def _named(differences: Sequence[Difference]) -> str:
    return listed([describe(difference) for difference in differences])


def _releases(releases: Releases, metric: Metric) -> Iterator[str]:
    fast, slow, slower = ("lean", "heavy", "heavier") if metric == "memory" else ("fast", "slow", "slower")
    last, first = releases.last_fast, releases.first_slow
    if ratio := releases.last_fast_ratio:
        step = f"comes with {first}" if releases.exact else f"lies between {last} and {first}"
        yield f"It changes in steps. One {step}, and {last} is already {format_ratio(ratio)} {slower}."
    elif releases.exact:
        yield f"Last {fast} release: {last}. First {slow} release: {first}."
    else:
        yield f"{last} is {fast} and {first} is {slow}; the change was not narrowed to one release."
    if unusable := releases.unusable:
        yield f"Between them, {listed(unusable)} {'does' if len(unusable) == 1 else 'do'} not install or run."
    if releases.newest:
        state = {"fast": f"is {fast}", "slow": f"is {slow}"}.get(releases.newest_speed or "")
        yield f"The newest release, {releases.newest}, {state or 'could not be judged'}."
    if releases.pinned and (ratio or releases.pinned != last):
        yield f"The fix pins {releases.pinned}, the newest release known to be {fast}."


def _leads(run: Run) -> Iterator[Block]:
    """Where no cause is confirmed: the library whose time grew most, and the likeliest difference left."""
    explanation = _explanation(run)
    if explanation.causes or explanation.outcome == "no_gap" or not explanation.gap or run.result.unequal:
        return
    said = []
    if run.plan.metric == "time" and stacks.can_be_compared(run):
        before, after = (each.own for each in stacks.of_sides(run).values())
        name = max(after, key=lambda name: after[name] - before.get(name, 0))
        if after[name] - before.get(name, 0) >= _WORTH_A_LEAD * sum(after.values()):
            fast, slow = run.sides
            said.append(
                f"In the profiles, {name} grew most:"
                f" {before.get(name, 0):.2f} s in {fast}, {after[name]:.2f} s in {slow}."
            )
    # A difference that is no suspect was cleared.
    left = [lead for lead in explanation.leads if lead.reasons and lead.difference in explanation.suspects]
    said += [f"{describe(lead.difference)}: {'; '.join(lead.reasons)}." for lead in left[:1]]
    if said:
        yield Paragraph(said[0], "notice", "Strongest lead, not proven", said[1:])


def _label(run: Run, check: Check) -> str:
    explanation = _explanation(run)
    (fast, slow), causes = explanation.between or run.sides, _searched(explanation)
    every = {0: "the suspects", 2: "both causes"}.get(len(causes), f"all {len(causes)} causes")
    if check.role == "slow_without":
        return (
            f"{slow} with {setting(causes[0], causes[0].before) if len(causes) == 1 else every + ' undone'}"
        )
    if check.role == "fast_with":
        needed = [setting(d, d.after) for cause in explanation.causes for d in cause.carried]
        extra = f" and {needed[0] if len(needed) == 1 else 'what is needed'}" if needed else ""
        return f"{fast} with {setting(causes[0], causes[0].after) if len(causes) == 1 else every}{extra}"
    if not (about := check.cause):
        return check.cell
    one = setting(about, about.after)
    if check.role == "alone":
        return f"{fast} with {one} alone"
    if check.role == "kept":
        return f"{slow} with all causes undone but {one}"
    taken = next((mix.taken for mix in explanation.mixes if mix.cell == check.cell), None)
    if taken is None:
        return f"{'mix without' if check.role == 'left_out' else 'control for'} {one}"
    held = [setting(d, d.after) for d in causes if d.key in taken]
    if check.role == "left_out" and len(held) == len(causes) - 1 > 1:
        return f"{fast} with all causes but {one}"
    # What a cause carries stays in when it is left out, so that only the cause can take the blame.
    carried = {d.key for cause in explanation.causes if cause.difference == about for d in cause.carried}
    needs = [f"{one}'s dependencies"] if about.key not in taken and carried.intersection(taken) else []
    if needs or (check.role == "left_out" and len(held) == 1):
        return f"{fast} with {listed(held + needs)}, without {one}"
    return f"control {'with' if about.key in taken else 'without'} {one}"
