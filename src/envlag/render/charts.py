"""Charts of ratios and of samples. A chart is labelled rows over one axis."""

from collections.abc import Callable, Sequence
from statistics import median

from envlag.model.trial import BUSY_CORES
from envlag.model.verdict import Comparison
from envlag.render import svg
from envlag.render.blocks import Chart, Drawing, Entry, Key, Row
from envlag.render.samples import PairedRound, Plotted, Samples
from envlag.render.sentences import count, describe, format_cost, format_interval, format_ratio, verdict_name

_HEIGHT = 44
BUSY = Key(f"other load of {BUSY_CORES} cores or more", "ring")


def ratios(comparisons: Sequence[Comparison], samples: Samples, margin: float) -> Chart:
    rounds = [samples.pairs(comparison) for comparison in comparisons]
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
            Entry(verdict_name(comparison), comparison.verdict.word),
        )
        for comparison, row in zip(comparisons, rounds, strict=True)
    ]
    keys = [
        Key("one round", "point"),
        *[BUSY] * any(pair.disturbed for row in rounds for pair in row),
        Key("estimate and interval", "span"),
        Key(f"{margin * 100:g}% margin", "margin"),
        Key("log axis"),
    ]
    return Chart("ratios", rows, svg.axis(scale, lambda tick: f"{tick:g}x"), keys)


def _ratio_marks(comparison: Comparison, rounds: Sequence[PairedRound], scale: svg.Scale) -> list[Drawing]:
    verdict, level = comparison.verdict, 31
    marks = [
        svg.dot(
            scale,
            one.ratio,
            _spread(place, len(rounds), 9, 21),
            "round disturbed" if one.disturbed else "round",
            f"round {one.ours.trial.round}: {format_ratio(one.ratio)}" + ", busy host" * one.disturbed,
        )
        for place, one in enumerate(rounds)
    ]
    ink = f"ink {verdict.word}"
    if verdict.interval:
        marks.append(svg.bar(scale, *verdict.interval, ink, level - 2, 4, format_interval(verdict.interval)))
        beyond = [end for end in verdict.interval if not scale.low <= end <= scale.high]
        marks += [svg.arrow(scale, end, level, ink) for end in beyond]
    return [*marks, svg.rule(scale, verdict.ratio, f"estimate {verdict.word}", level - 6, level + 6)]


def every_sample(samples: Samples, scenario: str, cells: Sequence[str], metric: str) -> list[Chart]:
    """Costs in different units share no axis."""
    by_unit: dict[str, dict[str, list[Plotted]]] = {}
    for cell in cells:
        by_unit.setdefault(samples.unit(scenario, cell, metric), {})[cell] = samples.of(
            scenario, cell, metric
        )
    return [_samples(found, unit) for unit, found in by_unit.items()]


def _samples(cells: dict[str, list[Plotted]], unit: str) -> Chart:
    def shown(cost: float) -> float:
        return 1 / cost if unit == "1/rate" and cost else cost

    values = [shown(sample.value) for samples in cells.values() for sample in samples]
    log = min(values) > 0 and max(values) / min(values) > 30
    scale = svg.log_scale(values) if log else svg.linear_scale(values, size_unit(values, unit))
    rows = []
    for cell, samples in cells.items():
        middle = median(sample.value for sample in samples)
        marks = [*svg.rules(scale), svg.rule(scale, shown(middle), "median", 4, _HEIGHT - 4)]
        marks += [
            svg.dot(
                scale,
                shown(sample.value),
                _spread(place, len(samples), 10, _HEIGHT - 10),
                "sample disturbed" if sample.trial.outcome.disturbed else "sample",
                _sample_tip(sample, unit),
            )
            for place, sample in enumerate(samples)
        ]
        figure, detail = format_cost(middle, unit), f"median of {count(len(samples), 'sample')}"
        rows.append(Row(cell, svg.strip(marks, _HEIGHT, f"{cell}: {figure}, {detail}"), figure, detail))
    keys = [
        Key("one trial, the earliest on top", "point"),
        *[BUSY] * any(sample.trial.outcome.disturbed for samples in cells.values() for sample in samples),
        Key("median", "upright"),
        Key(f"{'higher' if unit == '1/rate' else 'lower'} is better" + ", log axis" * log),
    ]
    return Chart("samples", rows, svg.axis(scale, tick_speller(scale, unit)), keys)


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


def _sample_tip(sample: Plotted, unit: str) -> str:
    trial = sample.trial
    load = f"; other load of {trial.outcome.other_load:.1f} cores" if trial.outcome.disturbed else ""
    return f"trial {trial.number}: {format_cost(sample.value, unit)}{load}"


def _spread(place: int, total: int, top: float, bottom: float) -> float:
    """Earlier is higher. That keeps dots apart, and a drift shows as a slant."""
    return top + (bottom - top) * (place / (total - 1) if total > 1 else 0.5)
