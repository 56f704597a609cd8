"""Everything in which two environments differ."""

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property

from packaging.utils import canonicalize_name

from envlag.differences import slots
from envlag.model.difference import Difference, Kind
from envlag.model.environment import CONDA_BLAS, Environment
from envlag.model.lock import CondaPackage, Lock, Package, PypiPackage
from envlag.model.quantities import exact_size
from envlag.model.secrets import masked, masked_param

_NVIDIA = re.compile(
    r"nvidia-(?!ml-py)|conda:(cuda-|cudnn|nccl|libcu(blas|dnn|dss|fft|file|rand|solver|sparse)|libnv)"
)
_FRAMEWORK = re.compile(r"torch(vision|audio)?|conda:libtorch|triton|tensorflow|jaxlib")


@dataclass(frozen=True)
class Side:
    environment: Environment
    lock: Lock

    @cached_property
    def slots(self) -> dict[str, Package]:
        return slots.slots(self.lock)


@dataclass(frozen=True)
class Change:
    difference: Difference
    slots: frozenset[str] = field(default_factory=frozenset)
    """The packages that it stands for."""


def changes(before: Side, after: Side) -> list[Change]:
    locks = before.lock, after.lock
    blas, cuda = slots.blas_slots(*locks), slots.cuda_slots(*locks)
    found = [*_python(before, after), *_blas(before, after, blas)]
    if before.lock.cuda != after.lock.cuda:
        cuda |= _follow_cuda(before, after)
        found.append(Change(_difference("cuda", "cuda", before.lock.cuda, after.lock.cuda), cuda))
        blas |= cuda
    found += _packages(before, after, blas | slots.PYTHON)
    return found + [Change(difference) for difference in _settings(before.environment, after.environment)]


def differences(before: Side, after: Side) -> tuple[Difference, ...]:
    return tuple(change.difference for change in changes(before, after))


def unasked(before: Side, after: Side) -> tuple[Difference, ...]:
    """The differences that the solver brought along with those that the two environments ask for."""
    one, other = before.environment, after.environment
    if one.as_of != other.as_of or one.existing != other.existing:
        return ()
    specs = {*one.pip, *one.conda} ^ {*other.pip, *other.conda}
    asked = {canonicalize_name(re.split(r"[^\w.-]", spec, maxsplit=1)[0]) for spec in specs}

    def is_asked(change: Change) -> bool:
        kind = change.difference.kind
        if kind == "package":
            held = (
                side.slots[slot] for slot in change.slots for side in (before, after) if slot in side.slots
            )
            return not asked.isdisjoint({change.difference.name, *(package.name for package in held)})
        return kind not in ("python", "blas", "cuda") or getattr(one, kind) != getattr(other, kind)

    return tuple(change.difference for change in changes(before, after) if not is_asked(change))


def numpy_source(lock: Lock) -> str | None:
    """`conda`, `pip` or `none`: the BLAS decides which build of numpy there is."""
    return "conda" if lock.blas in CONDA_BLAS else lock.blas


def _difference(kind: Kind, name: str, before: str | None, after: str | None) -> Difference:
    return Difference(kind=kind, name=name, before=before, after=after)


def _python(before: Side, after: Side) -> Iterator[Change]:
    versions = before.lock.python, after.lock.python
    one, other = (side.slots.get("conda:python") for side in (before, after))
    if versions[0] != versions[1]:
        yield Change(_difference("python", "python", *versions), slots.PYTHON)
    elif one and other and not _same_build(one, other):
        yield Change(_difference("python", "python", *_spelled(one, other)), slots.PYTHON)


def _blas(before: Side, after: Side, names: frozenset[str]) -> Iterator[Change]:
    if before.lock.blas != after.lock.blas and before.lock.blas and after.lock.blas:
        yield Change(_difference("blas", "blas", before.lock.blas, after.lock.blas), names)
        return
    changed = [name for name in sorted(names) if not same_slot(before.slots.get(name), after.slots.get(name))]
    if changed:
        # Of the packages that moved, the library itself tells the two apart best.
        name = min(changed, key=lambda name: not re.fullmatch("conda:(libopenblas|mkl|blis)", name))
        spelled = _spelled(before.slots.get(name), after.slots.get(name))
        sides = (
            f"{side.lock.blas or 'without numpy'} ({name.removeprefix('conda:')} {text or 'absent'})"
            for side, text in zip((before, after), spelled, strict=True)
        )
        yield Change(_difference("blas", "blas", *sides), names)


def _follow_cuda(before: Side, after: Side) -> set[str]:
    """NVIDIA's libraries, and the frameworks that differ only in what they were built for."""

    def release(side: Side, slot: str) -> str | None:
        return slots.version(side.slots[slot]).partition("+")[0] if slot in side.slots else None

    return {
        slot
        for slot in before.slots.keys() | after.slots.keys()
        if _NVIDIA.match(slot)
        or (_FRAMEWORK.fullmatch(slot) and release(before, slot) == release(after, slot))
    }


def _packages(before: Side, after: Side, apart: frozenset[str]) -> Iterator[Change]:
    names = before.slots.keys() | after.slots.keys()
    other_python = before.lock.python_minor != after.lock.python_minor
    for slot in sorted(names - apart, key=lambda slot: (slot.startswith("conda:"), slot)):
        one, other = before.slots.get(slot), after.slots.get(slot)
        if same_slot(one, other):
            continue
        if one and other and slots.version(one) == slots.version(other):
            follows_blas = slot == "numpy" and numpy_source(before.lock) != numpy_source(after.lock)
            if follows_blas or (
                other_python and type(one) is type(other) and _variant(one) == _variant(other)
            ):
                continue
        spelled = _spelled(one, other)
        if one and other and slot == "numpy" and numpy_source(before.lock) != numpy_source(after.lock):
            spelled = slots.version(one), slots.version(other)  # where it comes from is the BLAS's part
        plain = slot.removeprefix("conda:")
        name = f"{plain} (conda)" if plain != slot and plain in names else plain
        yield Change(_difference("package", name, *spelled), frozenset({slot}))


def _variant(package: Package) -> object:
    """What tells two builds apart, the Python that they are for aside."""
    if isinstance(package, PypiPackage):
        return package.origin == "local" and package.sha256
    if not (match := re.search(r"(?:np\d+)?py\d+", package.build)):
        return package.build
    return package.build[: match.start()]


def same_slot(one: Package | None, other: Package | None) -> bool:
    return _same_build(one, other) if one and other else one is other


def _same_build(one: Package, other: Package) -> bool:
    """A package that was found installed has no hash to go by."""
    if isinstance(one, CondaPackage) and isinstance(other, CondaPackage):
        return (one.name, one.version, one.build) == (other.name, other.version, other.build)
    if isinstance(one, PypiPackage) and isinstance(other, PypiPackage):
        return one.identity == other.identity if one.sha256 and other.sha256 else one.version == other.version
    return False


def _spelled(one: Package | None, other: Package | None) -> tuple[str | None, str | None]:
    if not one or not other or (slots.version(one) != slots.version(other) and type(one) is type(other)):
        return slots.version(one) if one else None, slots.version(other) if other else None

    def build(package: Package) -> str:
        if isinstance(package, CondaPackage):
            return package.build if type(one) is type(other) else "conda"
        if type(one) is not type(other):
            return "pip"
        tag = "source" if package.is_source else package.filename.removesuffix(".whl").rpartition("-")[2]
        return f"{tag} {package.sha256[:7]}"

    return f"{slots.version(one)} ({build(one)})", f"{slots.version(other)} ({build(other)})"


def _settings(before: Environment, after: Environment) -> Iterator[Difference]:
    one, other = (_grounds(environment) for environment in (before, after))
    if one != other:
        yield _difference("base", "base", one, other)
    kinds: dict[Kind, list[Mapping[str, str]]] = {"env": [], "limit": [], "param": []}
    for environment in (before, after):
        kinds["env"].append(environment.env)
        kinds["limit"].append(_limits(environment))
        kinds["param"].append(
            {key: json.dumps(value, sort_keys=True) for key, value in environment.params.items()}
        )
    for kind, (old, new) in kinds.items():
        for name in sorted(old.keys() | new.keys()):
            if old.get(name) != new.get(name):
                yield _difference(kind, name, *(_shown(kind, name, side.get(name)) for side in (old, new)))


def _grounds(environment: Environment) -> str | None:
    """An existing environment brings a system of its own, with whatever no package list shows."""
    return str(environment.existing) if environment.existing else environment.base


def _limits(environment: Environment) -> dict[str, str]:
    """With the network and the mounts, which also decide what a trial may use."""
    limits = {
        name: exact_size(value) if name in ("memory", "shm") else f"{value:g}"
        for name, value in environment.limits.model_dump().items()
        if value
    }
    limits |= {f"mount {target}": source for source, target in environment.mounts.items()}
    return limits | ({"network": "true"} if environment.network else {})


def _shown(kind: Kind, name: str, value: str | None) -> str | None:
    if value is None:
        return None
    if kind == "param":
        param = masked_param(name, json.loads(value))
        return param if isinstance(param, str) else json.dumps(param)
    if kind == "limit" and name.startswith("mount "):
        return "…/" + "/".join(value.split("/")[-2:]).lstrip("/")
    return masked(name, value)
