"""Where the two sides of `why` spent their time: flame graphs, a chart by library, and the search."""

import heapq
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from statistics import median

from envlag.differences.kinds import setting
from envlag.jobs.details import log_link
from envlag.jobs.why import stacks
from envlag.jobs.why.stacks import CallTree
from envlag.model.explanation import TriedMix
from envlag.model.run import Run
from envlag.model.trial import UNCOUNTED
from envlag.render import svg
from envlag.render.blocks import (
    Block,
    Chart,
    Drawing,
    Entry,
    Illustration,
    Key,
    Paragraph,
    Row,
    Section,
    Table,
)
from envlag.render.charts import BUSY, size_unit, tick_speller
from envlag.render.samples import Samples
from envlag.render.sentences import count, format_cost, format_ratio, listed, quantity_name

_ROW = 19
_MOST_ROWS = 48
_MOST_BOXES = 700
_NARROWEST = 0.004
_PASSED_ON = 0.97
"""A frame that hands this much of its time to one callee in its own library shares a box with it."""
_NOISE = 0.015
"""One launch of each side cannot show a change smaller than this share of the longer profile."""
_MOST_LIBRARIES = 10
_LONGEST_NAME = 120
_LAUNCH = 22
_MOST_UNFOLDED = 80


@dataclass(frozen=True)
class _Box:
    nodes: Sequence[str]
    """Outermost first."""
    row: int
    start: float
    seconds: float


def profiles(run: Run) -> Section:
    spent, (fast, slow) = stacks.of_sides(run), run.sides
    telling, both = run.plan.metric == "time", stacks.can_be_compared(run)
    blocks: list[Block] = []
    for cell, profile in run.profiles.items():
        if cell not in spent:
            reason = profile.missing.rstrip(".") or "it took no sample"
            blocks.append(Paragraph(f"There are no stacks for {cell}: {reason}.", "notice"))
        elif profile.extent < 1:
            text = (
                f"The profile of {cell} covers only the first {profile.extent:.0%} of its launch, when"
                " profiling had used its share of the budget. Do not compare it with the other side's."
            )
            blocks.append(Paragraph(text, "notice"))
    if spent:
        key = (
            f"Seconds sampled in one profiled launch{' of each side' * both}, over all its processes and"
            " threads, start-up included. Profiling slows a launch, so these are only a guide."
        )
        key += " This run compares memory, about which a profile of time says little." * (not telling)
        groups = [list(spent)] if both else [[cell] for cell in spent]
        libraries = [_libraries({cell: spent[cell].own for cell in group}, fast) for group in groups]
        blocks += [Paragraph(key, "quiet"), Section("Time by library", libraries, folded=not telling)]
    keys = [Key(f"more time in {slow}", "more-3"), Key(f"more time in {fast}", "less-3")]
    keys = [*keys, Key("about the same", "steady")] * both
    keys.append(Key("Callers are above. Hover for seconds. The narrowest frames are left out."))
    trees = {cell: CallTree(each.stacks) for cell, each in spent.items()}
    for number, cell in enumerate(reversed(trees)):
        title = f"Differential flame graph, with widths from {cell}" if both else f"Flame graph of {cell}"
        beside = trees if both else {cell: trees[cell]}
        flame = Illustration("flame", [_flame(cell, beside, spent[cell].script)], keys)
        blocks.append(Section(title, [flame], folded=number > 0 or not telling))
    return Section("Where the time went", blocks, "page", id="profiles")


def _flame(cell: str, trees: Mapping[str, CallTree], script: str) -> Drawing:
    total = trees[cell].seconds()
    noise = _NOISE * max(tree.seconds() for tree in trees.values())
    boxes = list(_boxes(trees[cell], list(trees.values()), script))
    marks = []
    for box in boxes:
        spent = {name: tree.seconds(box.nodes[0]) for name, tree in trees.items()}
        frames = [stacks.last_frame(node)[:_LONGEST_NAME] or "all" for node in box.nodes]
        shown = frames if len(frames) <= 4 else [frames[0], f"{len(frames) - 2} more frames", frames[-1]]
        tip = "\n".join([*shown, ", ".join(f"{name} {seconds:.2f} s" for name, seconds in spent.items())])
        outer = f"{stacks.split_frame(frames[0])[0]} {'→ … →' if frames[2:] else '→'} " if frames[1:] else ""
        share = box.seconds / total
        parts = [svg.element("rect", class_=_tone(list(spent.values()), noise), width="100%", height="100%")]
        if share > 0.025:
            parts.append(svg.element("text", outer + frames[-1], x=4, y=13))
        # A nested svg clips its label, at whatever width the page has.
        x, width = svg.percent(box.start / total), svg.percent(share)
        marks.append(svg.element("svg", *parts, tip=tip, x=x, y=box.row * _ROW, width=width, height=_ROW))
    height = _ROW * (1 + max(box.row for box in boxes))
    return svg.strip(marks, height, f"Flame graph of {cell}. The chart by library sums it up.")


def _boxes(tree: CallTree, both: Sequence[CallTree], script: str) -> Iterator[_Box]:
    """The widest first, so that the limit on their number drops only the narrowest."""
    total = tree.seconds()
    waiting = [(-total, 0, 0.0, "")]
    for _ in range(_MOST_BOXES):
        if not waiting:
            return
        negated, row, start, node = heapq.heappop(waiting)
        nodes = [node]
        while True:
            children = sorted(tree.children(nodes[-1]), key=lambda child: -child[1])
            if not (node and children and _passes_on(node, children[0][0], both, script)):
                break
            nodes.append(children[0][0])
        yield _Box(nodes, row, start, -negated)
        for child, seconds in children:
            if seconds < _NARROWEST * total or row + 1 >= _MOST_ROWS:
                break
            heapq.heappush(waiting, (-seconds, row + 1, start, child))
            start += seconds


def _passes_on(node: str, callee: str, both: Sequence[CallTree], script: str) -> bool:
    owner, other = (stacks.library(stacks.last_frame(one), script) for one in (node, callee))
    return owner == other and all(tree.seconds(callee) >= _PASSED_ON * tree.seconds(node) for tree in both)


def _tone(seconds: Sequence[float], noise: float) -> str:
    """`seconds` is the fast side's and then the slow side's, or only one of them."""
    change = seconds[-1] - seconds[0]
    strength = abs(change) / max(seconds)
    if abs(change) < noise or strength < 0.2:
        return "steady"
    return f"{'more' if change > 0 else 'less'}-{1 if strength < 0.5 else 2 if strength < 0.8 else 3}"


def _libraries(spent: Mapping[str, Mapping[str, float]], fast: str) -> Chart:
    names = {name for seconds in spent.values() for name in seconds}
    lines = {name: [seconds.get(name, 0) for seconds in spent.values()] for name in names}
    ordered = sorted(lines, key=lambda name: (-max(lines[name]), name))
    shown = {name: lines[name] for name in ordered[:_MOST_LIBRARIES]}
    if rest := ordered[_MOST_LIBRARIES:]:
        sums = [sum(column) for column in zip(*(lines[name] for name in rest), strict=True)]
        shown[rest[0] if len(rest) == 1 else count(len(rest), "other")] = sums
    scale = svg.linear_scale(value for line in shown.values() for value in line)
    rows = []
    for name, line in shown.items():
        said = [f"{cell} {seconds:.2f} s" for cell, seconds in zip(spent, line, strict=True)]
        bars = [
            svg.bar(scale, 0, seconds, "side-fast" if cell == fast else "side-slow", 6 + 13 * i, 11, said[i])
            for i, (cell, seconds) in enumerate(zip(spent, line, strict=True))
        ]
        drawing = svg.strip([*svg.rules(scale), *bars], 10 + 13 * len(line), f"{name}: {', '.join(said)}")
        if len(line) == 2:
            rows.append(
                Row(name, drawing, f"{line[1] - line[0]:+z.2f} s", f"{line[0]:.2f} s → {line[1]:.2f} s")
            )
        else:
            rows.append(Row(name, drawing, f"{line[0]:.2f} s"))
    keys = [Key(cell, "side-fast" if cell == fast else "side-slow") for cell in spent]
    keys.append(Key("Time in the standard library and the C runtime counts for its caller."))
    return Chart("libraries", rows, svg.axis(scale, tick_speller(scale, "s")), keys)


def search_path(run: Run) -> Section:
    """Every launch in order, drawn against the two sides, and what each mix took."""
    explanation, (fast, slow) = run.result.explanation, run.sides
    assert explanation
    names = {d.key: setting(d, d.after) for found in run.result.differences.values() for d in found}
    causes = [cause.difference.key for cause in explanation.causes]
    launches = _launches(run, {mix.cell: _took(mix, names, causes) for mix in explanation.mixes})
    mixes: list[list[str | Entry]] = [
        [
            mix.cell,
            Entry(
                "; ".join(filter(None, [mix.release, *(names.get(key, key) for key in mix.taken)])),
                detail=mix.problem and "Not built: " + mix.problem.partition("\n")[0],
            ),
            f"{mix.seconds:.1f} s",
        ]
        for mix in explanation.mixes
    ]
    keys = [Key(f"median of {fast}", "upright side-fast"), Key(f"median of {slow}", "upright side-slow")]
    keys += [BUSY] * any(trial.outcome.disturbed for trial in run.trials)
    blocks: list[Block] = [
        Paragraph(
            f"A mix is {fast} with the named differences taken from {slow}."
            " One that fails says nothing about the gap.",
            "quiet",
        ),
        Section(
            "Every launch, in order",
            [Illustration("", [], keys), launches],
            folded=len(run.trials) > _MOST_UNFOLDED,
        ),
        Section(
            "What each mix took",
            [Table(["mix", f"from {slow}", "time to build"], mixes, (2,), kind="dense")],
            folded=True,
        ),
    ]
    return Section("The path of the search", blocks if run.trials else [], "page", id="search")


def _launches(run: Run, took: Mapping[str, str]) -> Table:
    metric, fast = run.plan.metric, run.sides[0]
    unit = Samples(run).unit(run.plan.matrix.scenarios[0].name, fast, metric)
    values = {
        trial.number: value
        for trial in run.trials
        # A warm-up or a profiled launch is slow for reasons of its own.
        if trial.purpose not in UNCOUNTED
        and (metric != "time" or trial.projected or trial.outcome.unit == unit)
        and 0 < (value := trial.outcome.value(metric) or trial.projected or 0) < math.inf
    }
    own = {
        side: [values[t.number] for t in run.trials if t.cell == side and t.number in values]
        for side in run.sides
    }
    levels = {side: median(found) for side, found in own.items() if found}
    roles = dict(zip(run.sides, ("fast", "slow"), strict=True))

    def shown(cost: float) -> float:
        return 1 / cost if unit == "1/rate" else cost

    across = [shown(value) for value in values.values()] or [1.0]
    scale = svg.linear_scale(across, size_unit(across, unit))
    backdrop = [svg.rule(scale, shown(level), f"level-{roles[side]}") for side, level in levels.items()]
    rows: list[list[str | Entry]] = []
    for trial in run.trials:
        marks, cost, ratio = list(backdrop), Entry("not counted", "quiet"), ""
        if trial.outcome.failed:
            cost = Entry(trial.outcome.ending.replace("_", " "), "quiet")
        elif trial.number in values:
            value = values[trial.number]
            kind = f"side-{roles[trial.cell]}" if trial.cell in roles else "mixed"
            kind = "disturbed" if trial.outcome.disturbed else kind
            marks.append(svg.dot(scale, shown(value), _LAUNCH / 2, f"launch {kind}", radius=4))
            cost = Entry(format_cost(value, unit) + ", projected" * bool(trial.projected))
            ratio = format_ratio(value / levels[fast]) if fast in levels and not run.result.unequal else ""
        name = ": ".join(filter(None, [trial.cell, took.get(trial.cell)]))
        drawn = Entry(drawing=svg.strip(marks, _LAUNCH, cost.text))
        rows.append([log_link(trial), trial.purpose, name, drawn, cost, ratio])
    axis = Entry(drawing=svg.axis(scale, tick_speller(scale, unit)))
    columns: list[str | Entry] = [
        "trial",
        "purpose",
        "environment",
        axis,
        quantity_name(unit),
        f"cost over {fast}'s",
    ]
    return Table(columns, rows, (4, 5), kind="path")


def _took(mix: TriedMix, names: Mapping[str, str], causes: Sequence[str]) -> str:
    """The shorter of what it takes and what it leaves, with causes first since only a few are named."""
    if mix.release:
        return mix.release
    taken = set(mix.taken)
    left = [key for key in names if key not in taken]
    inverted = 0 < len(left) < len(taken)
    ordered = sorted(left if inverted else mix.taken, key=lambda key: key not in causes)
    return ("all but " if inverted else "") + listed([names.get(key, key) for key in ordered])
