"""What to change on the slow side: commands to paste, and its environment with only the causes undone."""

import shlex
from collections.abc import Iterator

from envlag.differences import slots
from envlag.differences.kind import Fix
from envlag.differences.mixes import SETTINGS
from envlag.differences.packages import spec
from envlag.differences.slots import Locked, name_in, same_slot
from envlag.locking.locks import lock_for
from envlag.model.environment import Environment
from envlag.model.errors import EnvlagError
from envlag.model.lock import CondaPackage

_COMES_WITH_PYTHON = {"pip", "setuptools", "wheel", "packaging"}


def commands(fix: Fix) -> tuple[str, ...]:
    """They lead to the mix that was confirmed. Settings come first, then removals, then installs."""
    found = [command for change in fix.undone for command in change.undo or change.kind.commands(change, fix)]
    tools = sorted({each.line for each in found if each.package}, key=lambda tool: (" install" in tool, tool))
    joined = (" ".join([tool, *(each.package for each in found if each.line == tool)]) for tool in tools)
    return (*(each.line for each in found if not each.package), *joined)


def environment(fix: Fix, original: Environment) -> tuple[Environment, bool] | None:
    """`original` is the slow side as the user gave it. Says too whether it locks to the confirmed mix.

    None where no file can say the fix.
    """
    fixed, steps = fix.fixed.environment, [step for change in fix.undone for step in change.undo or ()]
    has_apt = original.base or (original.existing and original.existing.kind in ("image", "dockerfile"))
    if _undoes(fix, "commit") or any(step.line != "sudo apt install" or not has_apt for step in steps):
        return None
    settings = {key: getattr(fixed, key) for key in SETTINGS}
    settings["apt"] = (*fixed.apt, *(word for step in steps for word in shlex.split(step.package)))
    if not any(change.slots for change in fix.undone):
        if _undoes(fix, "base"):
            grounds = fix.fast.environment if original.existing or fixed.existing else original
            return grounds.but(**settings, base=fixed.base), True
        # A file cannot unset what an image sets, so then only a rebuilt one will do.
        if not original.existing or fix.slow.environment.env.keys() <= {*original.env, *fixed.env}:
            return original.but(**settings), True
    start = fix.slow.environment.but(**settings, base=fixed.base)
    pinned = _pinned(fix, start)
    # The newest release that is known to be fast may be later than either side's date.
    files = [pinned, pinned.but(as_of=None)]
    if not (original.existing or start.paste or fixed.paste):
        files.insert(0, _edited(fix, start))
    faithful = next((file for file in files if _locks_to(file, fix)), None)
    return faithful or pinned, faithful is not None


def _undoes(fix: Fix, key: str) -> bool:
    return any(change.difference.key == key for change in fix.undone)


def _pins(fix: Fix) -> Iterator[str]:
    return (slot for change in fix.undone for slot in sorted(change.kind.pins(change, fix)))


def _locks_to(environment: Environment, fix: Fix) -> bool:
    fixed = fix.fixed
    try:
        found = Locked(environment, lock_for(environment, fixed.lock.platform))
    except EnvlagError:
        return False
    # conda brings pip and its helpers along with any Python.
    extra = found.lock.distributions.keys() - fixed.lock.distributions.keys() - _COMES_WITH_PYTHON
    return (
        not extra
        and fixed.lock.distributions.items() <= found.lock.distributions.items()
        and found.lock.blas == fixed.lock.blas
        and all(same_slot(found.slots.get(slot), fixed.slots.get(slot)) for slot in _pins(fix))
        and (not _undoes(fix, "python") or found.lock.python_minor == fixed.lock.python_minor)
    )


def _edited(fix: Fix, start: Environment) -> Environment:
    """The user's own file with a pin for each cause, and a date that keeps the rest where it was."""
    keys = {key: value for change in fix.undone for key, value in change.kind.keys(change, fix).items()}
    pip, conda = list(start.pip), list(start.conda)
    for slot in _pins(fix):
        names = {side.slots[slot].name for side in (fix.fast, fix.slow) if slot in side.slots}
        pip, conda = ([text for text in specs if name_in(text) not in names] for specs in (pip, conda))
        if package := fix.fixed.slots.get(slot):
            (conda if isinstance(package, CondaPackage) else pip).append(spec(package, fix))
    return start.but(**keys, as_of=start.as_of or fix.slow.lock.resolved, pip=pip, conda=conda)


def _pinned(fix: Fix, start: Environment) -> Environment:
    """Every package pinned, for where one pin would let the solver move others."""
    lock, dates = (
        fix.fixed.lock,
        [side.environment.as_of or side.lock.resolved for side in (fix.fast, fix.slow)],
    )
    wanted = {*map(name_in, start.conda), *(slot.removeprefix("conda:") for slot in _pins(fix))}
    return start.but(
        python=lock.python,
        blas=lock.blas,
        cuda=start.cuda and lock.cuda,
        as_of=max(filter(None, dates)) if all(dates) else None,
        conda=[
            spec(package, fix)
            for package in lock.conda
            if package.provides or (package.name in wanted and f"conda:{package.name}" not in slots.PYTHON)
        ],
        pip=[spec(package, fix, extras=False) for package in lock.pypi],
        paste=fix.fixed.environment.paste,  # a stranger's pins stay untrusted
    )
