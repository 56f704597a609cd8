"""How a gap divides between two hosts and their software, and what was measured of each host."""

from collections.abc import Iterator

from envlag.model.explanation import HostSpeed, Split
from envlag.model.quantities import format_size
from envlag.model.run import Run
from envlag.model.verdict import Verdict
from envlag.render.blocks import Paragraph, Section, Table
from envlag.render.sentences import count, format_interval, format_ratio, listed

_WORTH_SAYING = 1.25
_MUCH = 2.0  # memory and disks are measured roughly, and few scripts wait for them


def _split(run: Run) -> Split | None:
    return run.result.explanation.split if run.result.explanation else None


def split(run: Run) -> list[Paragraph]:
    if not (found := _split(run)):
        return []
    if not (found.software and found.host):
        said = "Neither side's software runs on the other's host, so the host's own part was not measured."
        return [Paragraph(said, "notice")]
    signs = list(_signs(found)) if found.host.word == "slower" else []
    lines = [
        _part(found.software, "the software"),
        _part(found.host, "the host") + f": {listed(signs)}" * bool(signs),
    ]
    lines += ["Only one side's software ran on the other's host"] * (not found.is_both_ways)
    return [Paragraph(f"{line}.") for line in lines]


def _part(verdict: Verdict, whose: str) -> str:
    figures = f"{format_ratio(verdict.ratio)} ({format_interval(verdict.interval)})"
    if verdict.word == "slower":
        return f"{figures} is {whose}"
    if verdict.word == "same":
        return f"None of it is {whose}"
    said = "works the other way" if verdict.word == "faster" else "was not shown to matter"
    return f"{whose.capitalize()} {said}: {figures}"


def _signs(found: Split) -> Iterator[str]:
    if not found.speeds:
        return
    fast, slow = found.speeds
    if fast.core and slow.core and fast.core / slow.core >= _WORTH_SAYING:
        yield f"one core is {format_ratio(fast.core / slow.core)} slower"
    if slow.quota and slow.usable < fast.usable:
        yield f"its CPU quota is {slow.quota:g}"
    elif slow.cores < fast.cores and found.is_short_of_cores:
        yield f"it has {count(slow.cores, 'usable core')} against {fast.cores}"
    if lacking := [name for name in fast.features if name not in slow.features]:
        yield f"it lacks {' '.join(lacking)}"
    if slow.steal > fast.steal + 0.05:
        yield f"its hypervisor keeps back {slow.steal:.0%} of the time"
    for what, ratio in (("memory", fast.memory / slow.memory), ("disk", fast.disk / slow.disk)):
        if ratio >= _MUCH:
            yield f"its {what} is {format_ratio(ratio)} slower"
    if found.used and slow.cores != fast.cores and not found.is_short_of_cores:
        yield f"the script uses {found.used:.2g} of its {count(slow.cores, 'core')}"


def evidence(run: Run) -> Section:
    found = _split(run)
    columns = [_figures(each) for each in found.speeds] if found else []
    rows = [[name, *(each[name] for each in columns)] for name in (columns[0] if columns else ())]
    shown = [row for row in rows if any(row[1:])]
    return Section("", [Table(["measured on each host", *run.sides], shown)], id="hosts")


def _figures(speed: HostSpeed) -> dict[str, str]:
    return {
        "CPU": speed.cpu,
        "one core": f"{speed.core:,.0f} loops/s" if speed.core else "",
        "usable cores": str(speed.cores),
        "CPU quota": f"{speed.quota:g}" if speed.quota else "none",
        "vector instructions": " ".join(speed.features),
        "memory copy": f"{format_size(round(speed.memory))}/s",
        "disk write": f"{format_size(round(speed.disk))}/s",
        "steal time": f"{speed.steal:.0%}",
    }
