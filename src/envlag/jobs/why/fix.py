"""What to change on the slow side: commands to paste, and its environment with only the causes undone."""

import re
from collections.abc import Collection, Iterator, Sequence
from typing import Any

from packaging.utils import canonicalize_name

from envlag.differences import slots
from envlag.differences.changes import Change, Side, same_slot
from envlag.differences.mixes import Mixes
from envlag.locking.locks import lock_for
from envlag.model.difference import Difference
from envlag.model.environment import CONDA_BLAS, Environment
from envlag.model.errors import EnvlagError
from envlag.model.lock import CondaPackage, Package, PypiPackage
from envlag.model.secrets import MASK, mask_shapes
from envlag.model.shell import comment, quoted

_COMES_WITH_PYTHON = {"pip", "setuptools", "wheel", "packaging"}
_BLAS_LIBRARIES = frozenset({"conda:libopenblas", "conda:mkl", "conda:blis"})
_DOCKER_FLAGS = {"cpus": "--cpus", "memory": "--memory", "shm": "--shm-size", "gpus": "--gpus"}


def environment(mixes: Mixes, undone: Collection[str], original: Environment) -> tuple[Environment, bool]:
    """`original` is the slow side as the user gave it. Says too whether it locks to the confirmed mix."""
    fixed = mixes.mix(mixes.changes.keys() - set(undone))
    settings = {
        key: getattr(fixed.environment, key) for key in ("env", "limits", "params", "mounts", "network")
    }
    changes = [mixes.changes[key] for key in undone]
    if not any(change.slots for change in changes):
        if "base" in undone:
            grounds = mixes.fast.environment if original.existing or fixed.environment.existing else original
            return grounds.model_copy(update=settings | {"base": fixed.environment.base}), True
        # A file cannot unset what an image sets, so then only a rebuilt one will do.
        if not original.existing or mixes.slow.environment.env.keys() <= {
            *original.env,
            *fixed.environment.env,
        }:
            return original.model_copy(update=settings), True
    start = mixes.slow.environment.model_copy(update=settings | {"base": fixed.environment.base})
    if not (original.existing or start.paste or mixes.sources.paste):
        edited = _edited(mixes, start, changes, fixed)
        if _locks_to(edited, fixed, changes):
            return edited, True
    pinned = _pinned(mixes, start, changes, fixed)
    return pinned, _locks_to(pinned, fixed, changes)


def _locks_to(environment: Environment, fixed: Side, changes: Sequence[Change]) -> bool:
    try:
        found = Side(environment, lock_for(environment, fixed.lock.platform))
    except EnvlagError:
        return False
    # conda brings pip and its helpers along with any Python.
    extra = found.lock.distributions.keys() - fixed.lock.distributions.keys() - _COMES_WITH_PYTHON
    undone = {change.difference.key for change in changes}
    return (
        not extra
        and fixed.lock.distributions.items() <= found.lock.distributions.items()
        and found.lock.blas == fixed.lock.blas
        and all(
            same_slot(found.slots.get(slot), fixed.slots.get(slot))
            for change in changes
            for slot in _pinnable(change)
        )
        and ("python" not in undone or found.lock.python_minor == fixed.lock.python_minor)
    )


def _pinnable(change: Change) -> frozenset[str]:
    """The packages that undoing it must pin. Another BLAS needs none, and another release of one does."""
    difference = change.difference
    if difference.kind == "blas" and "(" in (difference.before or ""):
        return change.slots & _BLAS_LIBRARIES
    return change.slots if difference.kind == "package" else frozenset()


def _edited(mixes: Mixes, start: Environment, changes: Sequence[Change], fixed: Side) -> Environment:
    """The user's own file with a pin for each cause, and a date that keeps the rest where it was."""
    update: dict[str, Any] = {"as_of": start.as_of or mixes.slow.lock.resolved}
    pip, conda = list(start.pip), list(start.conda)
    for change in changes:
        kind = change.difference.kind
        if kind == "python":
            same_minor = fixed.lock.python_minor == mixes.slow.lock.python_minor
            update["python"] = fixed.lock.python if same_minor else fixed.lock.python_minor
        elif kind in ("blas", "cuda"):
            update[kind] = getattr(fixed.lock, kind)
        for slot in sorted(_pinnable(change)):
            names = {side.slots[slot].name for side in (mixes.fast, mixes.slow) if slot in side.slots}
            spec = _spec(fixed.slots[slot], mixes) if slot in fixed.slots else None
            pip, conda = ([text for text in specs if _name(text) not in names] for specs in (pip, conda))
            if spec:
                (conda if isinstance(fixed.slots[slot], CondaPackage) else pip).append(spec)
    return start.model_copy(update=update | {"pip": tuple(pip), "conda": tuple(conda)})


def _pinned(mixes: Mixes, start: Environment, changes: Sequence[Change], fixed: Side) -> Environment:
    """Every package pinned, for where one pin would let the solver move others."""
    dates = [side.environment.as_of or side.lock.resolved for side in (mixes.fast, mixes.slow)]
    wanted = {_name(text) for text in start.conda}
    wanted |= {slot.removeprefix("conda:") for change in changes for slot in _pinnable(change)}
    return start.model_copy(
        update={
            "python": fixed.lock.python,
            "blas": fixed.lock.blas,
            "cuda": start.cuda and fixed.lock.cuda,
            "as_of": max(filter(None, dates)) if all(dates) else None,
            "conda": tuple(
                _spec(package, mixes)
                for package in fixed.lock.conda
                if package.provides
                or (package.name in wanted and f"conda:{package.name}" not in slots.PYTHON)
            ),
            "pip": tuple(_spec(package, mixes, extras=False) for package in fixed.lock.pypi),
            "paste": mixes.sources.paste,  # a stranger's pins stay untrusted
        }
    )


def _name(spec: str) -> str:
    """Of a requirement, a conda spec, or a local wheel or project."""
    if spec.startswith("/"):
        return canonicalize_name(re.split(r"-\d|\[", spec.rstrip("/").rpartition("/")[2])[0])
    return canonicalize_name(re.split(r"[^\w.-]", spec, maxsplit=1)[0])


def _spec(package: Package, mixes: Mixes, extras: bool = True) -> str:
    if isinstance(package, CondaPackage):
        rivals = (p for side in (mixes.fast, mixes.slow) for p in side.lock.conda if p.name == package.name)
        same_python = mixes.fast.lock.python_minor == mixes.slow.lock.python_minor
        by_build = same_python and any(
            p.version == package.version and p.build != package.build for p in rivals
        )
        return (
            f"{package.name}={package.version}={package.build}"
            if by_build
            else f"{package.name}=={package.version}"
        )
    asked = [text for text in mixes.sources.pip if _name(text) == package.name]
    if package.origin == "local":
        own = (mixes.fast if package in mixes.fast.lock.pypi else mixes.slow).environment.pip
        paths = [text for text in own if text.startswith("/") or "://" in text]
        return next(
            (text for text in paths if text in asked or package.filename in text),
            paths[0] if paths else package.name,
        )
    chosen = next((match[0] for text in asked if extras and (match := re.search(r"\[.*?\]", text))), "")
    return f"{package.name}{chosen}=={package.version}"


def commands(mixes: Mixes, undone: Sequence[str], has_conda: bool = True) -> tuple[str, ...]:
    """They lead to the mix that was confirmed. `has_conda` is whether conda manages the slow side."""
    slow, fixed = mixes.slow, mixes.mix(mixes.changes.keys() - set(undone))
    changes = [mixes.changes[key] for key in undone]
    brings_libraries = any(change.difference.kind in ("python", "blas") for change in changes)
    settings: list[str] = []
    by_tool: dict[str, list[str]] = {}
    for change in changes:
        if change.difference.kind != "package":
            settings += _setting(change.difference, mixes, has_conda)
            continue
        (slot,) = change.slots
        wanted, held = fixed.slots.get(slot), slow.slots.get(slot)
        if slot.startswith("conda:") and brings_libraries:
            continue
        if held and type(held) is not type(wanted):
            by_tool.setdefault(
                "conda remove" if isinstance(held, CondaPackage) else "pip uninstall", []
            ).append(held.name)
        if wanted:
            tool = "conda install" if isinstance(wanted, CondaPackage) else "pip install"
            if isinstance(held, PypiPackage) and tool == "pip install" and held.version == wanted.version:
                tool += " --force-reinstall --no-deps"
            by_tool.setdefault(tool, []).append(_spec(wanted, mixes, extras=False))
    order = sorted(by_tool, key=lambda tool: (" install" in tool, tool))
    return (*settings, *(f"{tool} {' '.join(map(_quoted_spec, by_tool[tool]))}" for tool in order))


def _quoted_spec(text: str) -> str:
    text = mask_shapes(text)
    return (
        f'"{text}"' if re.fullmatch(r"[\w=.*\[\],+-]+", text) and re.search(r"[=*\[]", text) else quoted(text)
    )


def _setting(difference: Difference, mixes: Mixes, has_conda: bool) -> Iterator[str]:
    kind, name, value = difference.kind, difference.name, difference.before
    fast, slow = mixes.fast.lock, mixes.slow.lock
    if MASK in (value or ""):
        yield comment(f"give {name} its value from the fast side, which looks secret and is not shown")
    elif kind == "env":
        yield (f"unset {quoted(name)}" if value is None else f"export {quoted(name)}={quoted(value)}")
    elif kind == "python":
        version = fast.python if fast.python_minor == slow.python_minor else fast.python_minor
        yield (
            f'conda install "python={version}"'
            if has_conda
            else f"# make the environment again with Python {version}"
        )
    elif kind == "blas":
        yield _blas(mixes)
    elif kind == "cuda":
        yield f'conda install "cuda-version={value}"' if value else "# install the framework's CPU build"
    elif kind == "limit" and name in _DOCKER_FLAGS:
        flag = _DOCKER_FLAGS[name]
        usual = "--ipc host ..." if name == "shm" else f"...  # without {flag}"
        yield f"docker run {flag} {value} ..." if value else f"docker run {usual}"
    elif kind == "limit" and name == "cores":
        yield (
            f"docker run --cpuset-cpus 0-{int(value) - 1} ..."
            if value
            else "docker run ...  # without --cpuset-cpus"
        )
    elif kind == "base":
        yield comment(f"start from {value or f'another base than {difference.after}'}")
    else:
        label = f"parameter {name}" if kind == "param" else name
        yield comment(f"leave out {label}" if value is None else f"set {label} to {value}")


def _blas(mixes: Mixes) -> str:
    fast, slow = mixes.fast, mixes.slow
    numpy = f"numpy=={slow.lock.distributions.get('numpy') or fast.lock.distributions.get('numpy')}"
    if fast.lock.blas == slow.lock.blas:
        libraries = (*sorted(_BLAS_LIBRARIES), "conda:libblas")
        specs = [_spec(fast.slots[slot], mixes) for slot in libraries if slot in fast.slots]
        return f"conda install {' '.join(map(_quoted_spec, specs[:1]))}"
    if fast.lock.blas in CONDA_BLAS:
        also = "" if slow.lock.blas in CONDA_BLAS else f' "{numpy}"'
        return f'conda install -c conda-forge "libblas=*=*{fast.lock.blas}"{also}'
    source = "--no-binary" if fast.lock.blas == "none" else "--only-binary"
    return f'pip install --force-reinstall --no-deps {source} numpy "{numpy}"'
