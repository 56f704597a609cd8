"""Where the two sides of `why` spent their time: a differential flame graph, and a chart by library."""

import heapq
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath

from envlag.model.run import Run
from envlag.render import stacks, svg
from envlag.render.blocks import Drawing
from envlag.render.causes import sides
from envlag.render.charts import Chart, Row, tick_speller
from envlag.render.sentences import count
from envlag.render.stacks import Tree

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


@dataclass(frozen=True)
class Flame:
    cell: str
    """The side whose seconds are the widths."""
    drawing: Drawing


@dataclass(frozen=True)
class Profiles:
    flames: Sequence[Flame]
    """The slow side's first."""
    libraries: Chart | None
    missing: Mapping[str, str]
    """Side -> why it has no stacks."""


@dataclass(frozen=True)
class _Box:
    nodes: Sequence[str]
    """Outermost first."""
    row: int
    start: float
    seconds: float


def profiles(run: Run) -> Profiles:
    script = PurePosixPath(run.plan.matrix.scenarios[0].script or "").name
    found, missing = {}, {}
    for cell in sides(run):
        profile = run.profiles.get(cell)
        if profile and sum(profile.stacks.values()) > 0:
            found[cell] = profile.stacks
        else:
            missing[cell] = (profile.missing or "it took no sample") if profile else "it was not profiled"
    trees = {cell: Tree(seconds) for cell, seconds in found.items()}
    flames = [Flame(cell, _flame(cell, trees, script)) for cell in reversed(trees)]
    spent = {cell: stacks.by_library(found[cell], script, run.profiles[cell].libraries) for cell in found}
    return Profiles(flames, _libraries(spent, sides(run)[0]) if spent else None, missing)


def _flame(cell: str, trees: Mapping[str, Tree], script: str) -> Drawing:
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


def _boxes(tree: Tree, both: Sequence[Tree], script: str) -> Iterator[_Box]:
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


def _passes_on(node: str, callee: str, both: Sequence[Tree], script: str) -> bool:
    owner, other = (stacks.library(stacks.last_frame(one), script) for one in (node, callee))
    return owner == other and all(tree.seconds(callee) >= _PASSED_ON * tree.seconds(node) for tree in both)


def _tone(seconds: Sequence[float], noise: float) -> str:
    """`seconds` is the fast side's and then the slow side's, or only one of them."""
    change = seconds[-1] - seconds[0]
    strength = abs(change) / max(seconds)
    if abs(change) < noise or strength < 0.2:
        return "level"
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
    return Chart(rows, svg.axis(scale, tick_speller(scale, "s")))
