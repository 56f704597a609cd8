"""Charts of ratios and of samples. A chart is labelled rows over one axis."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from statistics import median

from envlag.model.verdict import Comparison
from envlag.render import svg
from envlag.render.blocks import Drawing
from envlag.render.samples import RoundRatio, Sample, Samples, is_disturbed
from envlag.render.sentences import count, describe, format_cost, format_interval, format_ratio

_HEIGHT = 44


@dataclass(frozen=True)
class Row:
    label: str
    drawing: Drawing
    figure: str
    """The number that the row comes down to."""
    detail: str = ""
    comparison: Comparison | None = None


@dataclass(frozen=True)
class Chart:
    rows: Sequence[Row]
    axis: Drawing
    log: bool = False
    disturbed: bool = False
    """Whether the key must explain that mark."""


def ratios(comparisons: Sequence[Comparison], samples: Samples, margin: float) -> Chart | None:
    if not comparisons:
        return None
    rounds = [samples.ratios(comparison) for comparison in comparisons]
    band = 1 / (1 + margin), 1 + margin
    seen = [*band, *(c.verdict.ratio for c in comparisons), *(r.ratio for row in rounds for r in row)]
    low, high = max(min(seen), 1e-9), min(max(seen), 1e9)
    # An early interval can span orders of magnitude, and would squeeze everything else into a point.
    ends = [end for c in comparisons for end in c.verdict.interval or () if low / 2 <= end <= high * 2]
    scale = svg.log_scale([low, high, *ends])
    backdrop = [svg.bar(scale, *band, "band"), *svg.rules(scale), svg.rule(scale, 1, "one")]
    rows = [
        Row(
            comparison.candidate,
            svg.strip([*backdrop, *_ratio_marks(comparison, row, scale)], _HEIGHT, describe(comparison)),
            format_ratio(comparison.verdict.ratio),
            format_interval(comparison.verdict.interval),
            comparison,
        )
        for comparison, row in zip(comparisons, rounds, strict=True)
    ]
    disturbed = any(r.disturbed for row in rounds for r in row)
    return Chart(rows, svg.axis(scale, lambda tick: f"{tick:g}x"), True, disturbed)


def _ratio_marks(comparison: Comparison, rounds: Sequence[RoundRatio], scale: svg.Scale) -> list[Drawing]:
    verdict, level = comparison.verdict, 31
    marks = [
        svg.dot(
            scale,
            one.ratio,
            _spread(place, len(rounds), 9, 21),
            "round disturbed" if one.disturbed else "round",
            f"round {one.round}: {format_ratio(one.ratio)}{', busy host' if one.disturbed else ''}",
        )
        for place, one in enumerate(rounds)
    ]
    ink = f"ink {verdict.word}"
    if verdict.interval:
        marks.append(svg.bar(scale, *verdict.interval, ink, level - 2, 4, format_interval(verdict.interval)))
        beyond = [end for end in verdict.interval if not scale.low <= end <= scale.high]
        marks += [svg.arrow(scale, end, level, ink) for end in beyond]
    return [*marks, svg.rule(scale, verdict.ratio, f"estimate {verdict.word}", level - 6, level + 6)]


def every_sample(cells: Mapping[str, Sequence[Sample]], unit: str) -> Chart | None:
    def shown(cost: float) -> float:
        return 1 / cost if unit == "1/rate" and cost else cost

    values = [shown(sample.value) for samples in cells.values() for sample in samples]
    if not values:
        return None
    log = min(values) > 0 and max(values) / min(values) > 30
    scale = svg.log_scale(values) if log else svg.linear_scale(values, size_unit(values, unit))
    rows = []
    for cell, samples in cells.items():
        if not samples:
            continue
        middle = median(sample.value for sample in samples)
        marks = [*svg.rules(scale), svg.rule(scale, shown(middle), "median", 4, _HEIGHT - 4)]
        marks += [
            svg.dot(
                scale,
                shown(sample.value),
                _spread(place, len(samples), 10, _HEIGHT - 10),
                "sample disturbed" if is_disturbed(sample.trial) else "sample",
                _sample_tip(sample, unit),
            )
            for place, sample in enumerate(samples)
        ]
        figure, detail = format_cost(middle, unit), count(len(samples), "sample")
        rows.append(
            Row(cell, svg.strip(marks, _HEIGHT, f"{cell}: {detail}, median {figure}"), figure, detail)
        )
    disturbed = any(is_disturbed(sample.trial) for samples in cells.values() for sample in samples)
    return Chart(rows, svg.axis(scale, tick_speller(scale, unit)), log, disturbed)


def size_unit(values: Sequence[float], unit: str) -> float:
    """What ticks are round numbers of."""
    if unit != "bytes":
        return 1
    return 1024**3 if max(values) >= 2 * 1024**3 else 1024**2


def tick_speller(scale: svg.Scale, unit: str) -> Callable[[float], str]:
    """Shorter than `format_cost`: no trailing zeros, and on a linear axis one unit throughout."""
    sizes: list[tuple[float, str]] = [(1e6, "M"), (1e3, "k"), (1, "")]
    if unit == "bytes":
        sizes = [(1024**3, " GiB"), (1024**2, " MiB")]
    elif unit == "s" or unit.startswith("s/"):
        sizes = [(1, " s"), (1e-3, " ms"), (1e-6, " µs"), (1e-9, " ns")]

    def spell(tick: float) -> str:
        reach = tick if scale.log else scale.high / 2.08
        size, suffix = next((pair for pair in sizes if reach >= pair[0] * 0.999), sizes[-1])
        return f"{tick / size:.4g}{suffix}" if tick else "0"

    return spell


def _sample_tip(sample: Sample, unit: str) -> str:
    trial = sample.trial
    load = f"; other load of {trial.outcome.other_load:.1f} cores" if is_disturbed(trial) else ""
    return f"trial {trial.number}: {format_cost(sample.value, unit)}{load}"


def _spread(place: int, total: int, top: float, bottom: float) -> float:
    """Earlier is higher. That keeps dots apart, and a drift shows as a slant."""
    return top + (bottom - top) * (place / (total - 1) if total > 1 else 0.5)
