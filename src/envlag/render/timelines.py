"""Charts of what happened during one trial of each cell: its phases, CPU, memory and GPUs."""

import math
from collections.abc import Callable, Mapping, Sequence
from itertools import groupby
from statistics import fmean

from envlag.model.quantities import format_size
from envlag.model.trial import GpuTrace, GpuUsage, Trial, Usage
from envlag.render import svg
from envlag.render.blocks import Block, Chart, Key, Paragraph, Row, Table
from envlag.render.charts import tick_speller
from envlag.render.sentences import count, format_cost

_MOST_POINTS = 150
_SHADES = 6
"""The style sheet has this many colours for steady phases, and as many greys for the others."""


def phases(trials: Mapping[str, Trial]) -> list[Block]:
    shades: dict[str, str] = {}
    used = {"steady": 0, "setup": 0}
    seconds: dict[str, dict[str, float]] = {}
    for cell, trial in trials.items():
        for phase in trial.outcome.phases:
            if phase.name not in shades:
                kind = "setup" if phase.work is None else "steady"
                shades[phase.name] = f"{kind}-{used[kind] % _SHADES}"
                used[kind] += 1
            totals = seconds.setdefault(cell, {})
            totals[phase.name] = totals.get(phase.name, 0) + phase.seconds
    if not seconds:
        return []
    scale = _clock(trials)
    rows = []
    for cell, totals in seconds.items():
        trial = trials[cell]
        marks = [*svg.rules(scale), svg.bar(scale, 0, trial.outcome.wall, "wall", 21, 2)]
        for phase in trial.outcome.phases:
            tip = f"{phase.name}: {format_cost(phase.seconds, 's')}"
            end = phase.start + phase.seconds
            marks.append(svg.bar(scale, phase.start, end, f"phase {shades[phase.name]}", 11, 22, tip))
        label = ", ".join(f"{name} {format_cost(spent, 's')}" for name, spent in totals.items())
        wall = format_cost(trial.outcome.wall, "s")
        rows.append(Row(cell, svg.strip(marks, 44, f"{cell}: {label}"), wall, f"trial {trial.number}"))
    keys = [Key(name, shade) for name, shade in shades.items()]
    numbers = [
        [cell, *(format_cost(totals[name], "s") if name in totals else "" for name in shades)]
        for cell, totals in seconds.items()
    ]
    return [
        Chart("phases", rows, svg.axis(scale, tick_speller(scale, "s")), keys),
        Table(["environment", *shades], numbers, range(1, len(shades) + 1), kind="dense"),
        Paragraph("Each environment's median trial. Only coloured phases count towards the cost.", "quiet"),
    ]


def usage(trials: Mapping[str, Trial]) -> list[Block]:
    gpus = _gpus(trials)
    drawn = [chart for chart in (_cpu(trials), _memory(trials), *gpus) if chart]
    key = "The whole process tree in each environment's median trial. Rows share their scales."
    key += " A GPU's figures are the whole card's, and a line above its use marks throttling." * bool(gpus)
    return [*drawn, Paragraph(key, "quiet")] if drawn else []


def _cpu(trials: Mapping[str, Trial]) -> Chart | None:
    def figures(trial: Trial, peak: float) -> tuple[str, str]:
        outcome = trial.outcome
        mean = f"mean {outcome.cpu / outcome.wall:.1f}" if outcome.cpu is not None and outcome.wall else ""
        return f"peak {peak:.1f} cores", mean

    return _over_time(trials, "CPU", "cpu", lambda usage: usage.cores, figures)


def _memory(trials: Mapping[str, Trial]) -> Chart | None:
    def figures(trial: Trial, peak: float) -> tuple[str, str]:
        return f"peak {format_size(trial.outcome.peak_memory or peak)}", ""

    return _over_time(trials, "Memory", "memory", lambda usage: usage.memory, figures)


def _gpus(trials: Mapping[str, Trial]) -> list[Chart]:
    def use(trace: GpuTrace, values: Sequence[float]) -> tuple[str, str]:
        remarks = [f"mean {fmean(values):.0%}"]
        remarks += [f"throttled {trace.throttled:.0%}"] if trace.throttled else []
        remarks += [f"shared with {count(trace.others, 'other')}"] if trace.others else []
        return f"peak {max(values):.0%}", ", ".join(remarks)

    def held(trace: GpuTrace, values: Sequence[float]) -> tuple[str, str]:
        rise = "" if trace.peak_memory is None else f"{format_size(trace.peak_memory)} since the launch"
        return f"peak {format_size(max(values))}", rise

    def power(trace: GpuTrace, values: Sequence[float]) -> tuple[str, str]:
        return f"peak {max(values):.0f} W", f"mean {fmean(values):.0f} W"

    if not any(trial.outcome.gpus for trial in trials.values()):
        return []
    return [
        _of_gpus(trials, "GPU use", "gpu", lambda usage: usage.busy, use, whole=1),
        _of_gpus(trials, "GPU memory", "gpu-memory", lambda usage: usage.memory, held),
        _of_gpus(trials, "GPU power", "gpu-power", lambda usage: usage.power, power),
    ]


def _of_gpus(
    trials: Mapping[str, Trial],
    title: str,
    kind: str,
    read: Callable[[GpuUsage], float | None],
    figures: Callable[[GpuTrace, Sequence[float]], tuple[str, str]],
    whole: float = 0,
) -> Chart:
    traces = {
        f"{cell}, GPU {number}" if len(trial.outcome.gpus) > 1 else cell: trace
        for cell, trial in trials.items()
        for number, trace in enumerate(trial.outcome.gpus)
    }
    stretches = {label: _readable(trace.usage, read) for label, trace in traces.items()}
    values = {label: [value for points in each for _, value in points] for label, each in stretches.items()}
    across = _clock(trials)
    up = svg.linear_scale([1.15 * max([whole, *each]) or 1 for each in values.values()])
    rows = []
    for label, trace in traces.items():
        figure, detail = figures(trace, values[label]) if values[label] else ("unavailable", "")
        if values[label] and len(values[label]) < len(trace.usage):
            detail = ", ".join(filter(None, (detail, "partly unavailable")))
        marks = [*svg.rules(across), *(svg.area(points, across, up, kind) for points in stretches[label])]
        for reasons, grouped in groupby(trace.usage, lambda usage: usage.throttled):
            if reasons and kind == "gpu":
                first, *later = (usage.at for usage in grouped)
                tip = f"throttled: {', '.join(reasons)}"
                marks.append(svg.bar(across, first, max(later, default=first), "throttled", 0, 3, tip))
        rows.append(Row(label, svg.strip(marks, 44, f"{label}: {figure}"), figure, detail))
    return Chart("usage", rows, svg.axis(across, tick_speller(across, "s")), title=title)


def _readable(
    usage: Sequence[GpuUsage], read: Callable[[GpuUsage], float | None]
) -> list[list[tuple[float, float]]]:
    """The line breaks where the driver gave no figure."""
    stretches: list[list[tuple[float, float]]] = [[]]
    for point in usage:
        if (value := read(point)) is None:
            stretches.append([])
        else:
            stretches[-1].append((point.at, value))
    return list(filter(None, stretches))


def _over_time(
    trials: Mapping[str, Trial],
    title: str,
    kind: str,
    read: Callable[[Usage], float],
    figures: Callable[[Trial, float], tuple[str, str]],
) -> Chart | None:
    series = {
        cell: _thinned([(usage.at, read(usage)) for usage in trial.outcome.usage])
        for cell, trial in trials.items()
        if len(trial.outcome.usage) > 1
    }
    if not series:
        return None
    across = _clock(trials)
    # The headroom keeps one row's peak clear of the row above.
    up = svg.linear_scale(1.15 * value for points in series.values() for _, value in points)
    rows = []
    for cell, points in series.items():
        figure, detail = figures(trials[cell], max(value for _, value in points))
        marks = [*svg.rules(across), svg.area(points, across, up, kind)]
        rows.append(Row(cell, svg.strip(marks, 44, f"{cell}: {figure}"), figure, detail))
    return Chart("usage", rows, svg.axis(across, tick_speller(across, "s")), title=title)


def _clock(trials: Mapping[str, Trial]) -> svg.Scale:
    """One scale for all the charts, so that a phase can be read against the CPU below it."""
    outcomes = [trial.outcome for trial in trials.values()]
    ends = [outcome.wall for outcome in outcomes]
    ends += [phase.start + phase.seconds for outcome in outcomes for phase in outcome.phases]
    return svg.linear_scale(ends + [outcome.usage[-1].at for outcome in outcomes if outcome.usage])


def _thinned(points: Sequence[tuple[float, float]]) -> list[tuple[float, float]]:
    """Keeps the highest of each stretch, so that no peak is lost."""
    stride = math.ceil(len(points) / _MOST_POINTS)
    return [max(points[i : i + stride], key=lambda point: point[1]) for i in range(0, len(points), stride)]
