"""What really ran and where, as lines of text."""

from collections import Counter
from pathlib import PurePosixPath

from envlag.model.quantities import format_duration, format_size
from envlag.model.run import Run
from envlag.model.trial import ProcessFacts, SeenLimits, Trial
from envlag.render.sentences import count, metric_name


def processes(trial: Trial) -> list[tuple[str, str, str]]:
    """Role, BLAS and threads. Workers that are alike share a line."""
    lines = Counter((process.role, _blas(process), _threads(process)) for process in trial.outcome.processes)
    return [
        (role if alike == 1 else f"{role} ({alike})", blas, threads)
        for (role, blas, threads), alike in lines.items()
    ]


def _blas(process: ProcessFacts) -> str:
    # `pip 0.3.31` would read as a version of pip.
    word = "the wheel's BLAS" if process.blas == "pip" else PurePosixPath(process.blas).name
    name = " ".join(filter(None, [word, process.blas_version]))
    details = ", ".join(filter(None, [process.blas_kernel, PurePosixPath(process.library or "").name]))
    return f"{name} ({details})" if details else name


def _threads(process: ProcessFacts) -> str:
    counts = {"BLAS ": process.blas_threads, "torch ": process.torch_threads}
    parts = [f"{name}{threads}" for name, threads in counts.items() if threads is not None]
    if process.omp_num_threads is not None:
        parts.append(f"OMP_NUM_THREADS={process.omp_num_threads}")
    return ", ".join(parts)


def limits(seen: SeenLimits) -> list[str]:
    parts = [
        seen.cores and count(seen.cores, "core"),
        seen.cpus and f"CPU quota {seen.cpus:g}",
        seen.memory and f"memory {format_size(seen.memory)}",
        seen.shm and f"shm {format_size(seen.shm)}",
    ]
    return [part for part in parts if part]


def lock_notes(run: Run) -> dict[str, str]:
    """Note -> the cells whose locks have it."""
    cells: dict[str, list[str]] = {}
    for cell, lock in run.locks.items():
        for note in lock.notes:
            cells.setdefault(note, []).append(cell)
    return {
        note: "Every environment" if len(names) == len(run.plan.matrix.cells) > 1 else "; ".join(names)
        for note, names in cells.items()
    }


def host(run: Run) -> dict[str, str]:
    machine = run.host
    cards = Counter(
        gpu.name + (f" with {format_size(gpu.memory)}" if gpu.memory else "") for gpu in machine.gpus
    )
    gpus = ", ".join(f"{number} x {card}" for card, number in cards.items())
    return {
        "CPU": f"{machine.cpu}, {count(machine.cores, 'core')}",
        "Memory": format_size(machine.memory),
        **({"GPU": f"{gpus}; driver {machine.driver or 'unknown'}"} if gpus else {}),
        "System": f"{machine.system}, kernel {machine.kernel}, {machine.machine}",
        "Runtime": run.plan.runtime + (f" ({machine.engine})" if machine.engine else ""),
    }


def settings(run: Run) -> dict[str, str]:
    plan, used = run.plan, sum(trial.elapsed for trial in run.trials)
    return {
        "Compared": f"{metric_name(plan.metric)}, with a margin of {plan.margin * 100:g}%",
        "Budget": f"{format_duration(used)} used of {format_duration(plan.budget)}",
        "Seed": str(plan.seed),
        "envlag": plan.envlag,
    }


def summary(run: Run) -> list[str]:
    """The line under the answer."""
    launches = count(len(run.trials), "launch", "es")
    return [
        f"{run.plan.started:%Y-%m-%d %H:%M %Z}".strip(),
        f"{launches} in {format_duration(run.result.seconds)}",
        f"{run.plan.runtime} runtime",
        count(run.host.cores, "core"),
    ]
