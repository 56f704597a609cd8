"""The kinds of difference that lie in a lock: Python, the BLAS, CUDA and any other package."""

import re
from collections.abc import Iterator, Mapping

from envlag.differences import slots
from envlag.differences.kind import Change, Fix, Kind, Undo
from envlag.differences.slots import Locked, name_in, numpy_source, same_slot
from envlag.model.difference import Difference
from envlag.model.environment import CONDA_BLAS
from envlag.model.lock import CondaPackage, Package, PypiPackage
from envlag.model.secrets import mask_shapes
from envlag.model.shell import quoted

_NVIDIA = re.compile(
    r"nvidia-(?!ml-py)|conda:(cuda-|cudnn|nccl|libcu(blas|dnn|dss|fft|file|rand|solver|sparse)|libnv)"
)
_FRAMEWORK = re.compile(r"torch(vision|audio)?|conda:libtorch|triton|tensorflow|jaxlib")
_BLAS_LIBRARIES = ("conda:blis", "conda:libopenblas", "conda:mkl")


class _OwnKey(Kind):
    """One that an environment file has a key for."""

    title: str

    def is_asked(self, change: Change, before: Locked, after: Locked) -> bool:
        return bool(getattr(before.environment, self.name) != getattr(after.environment, self.name))

    def label(self, name: str) -> str:
        return self.title

    def keys(self, change: Change, fix: Fix) -> dict[str, object]:
        return {self.name: getattr(fix.fixed.lock, self.name)}


class Python(_OwnKey):
    name, title, prior = "python", "Python", 1.2

    def claims(self, before: Locked, after: Locked) -> frozenset[str]:
        return slots.PYTHON

    def list(self, before: Locked, after: Locked, claimed: frozenset[str]) -> Iterator[Change]:
        one, other = (side.slots.get("conda:python") for side in (before, after))
        if before.lock.python != after.lock.python:
            yield self.change("python", before.lock.python, after.lock.python, slots.PYTHON)
        elif one and other and not same_slot(one, other):
            yield self.change("python", *_spelled(one, other), slots.PYTHON)

    def in_originals(self, difference: Difference, originals: Mapping[str, Difference]) -> Difference:
        return originals.get(difference.key, difference)

    def commands(self, change: Change, fix: Fix) -> Iterator[Undo]:
        version = self.keys(change, fix)["python"]
        anew = f"# make the environment again with Python {version}"
        yield Undo(f'conda install "python={version}"' if fix.has_conda else anew)

    def keys(self, change: Change, fix: Fix) -> dict[str, object]:
        lock = fix.fixed.lock
        return {
            "python": lock.python if lock.python_minor == fix.slow.lock.python_minor else lock.python_minor
        }


class Blas(_OwnKey):
    name, title, prior = "blas", "BLAS", 0.5

    def claims(self, before: Locked, after: Locked) -> frozenset[str]:
        return slots.blas_slots(before.lock, after.lock)

    def list(self, before: Locked, after: Locked, claimed: frozenset[str]) -> Iterator[Change]:
        names = self.claims(before, after)
        if before.lock.blas != after.lock.blas and before.lock.blas and after.lock.blas:
            yield self.change("blas", before.lock.blas, after.lock.blas, names)
        elif changed := [n for n in sorted(names) if not same_slot(before.slots.get(n), after.slots.get(n))]:
            # Of the packages that moved, the library itself tells the two apart best.
            name = min(changed, key=lambda name: name not in _BLAS_LIBRARIES)
            spelled = _spelled(before.slots.get(name), after.slots.get(name))
            one, other = (
                f"{side.lock.blas or 'without numpy'} ({name.removeprefix('conda:')} {text or 'absent'})"
                for side, text in zip((before, after), spelled, strict=True)
            )
            yield self.change("blas", one, other, names)

    def setting(self, name: str, value: str | None) -> str:
        return value or "no BLAS"

    def commands(self, change: Change, fix: Fix) -> Iterator[Undo]:
        fast, slow = fix.fast.lock, fix.slow.lock
        numpy = f"numpy=={slow.distributions.get('numpy') or fast.distributions.get('numpy')}"
        if fast.blas == slow.blas:
            held = [
                fix.fast.slots[slot] for slot in (*_BLAS_LIBRARIES, "conda:libblas") if slot in fix.fast.slots
            ]
            yield Undo(f"conda install {' '.join(_quoted(spec(package, fix)) for package in held[:1])}")
        elif fast.blas in CONDA_BLAS:
            also = "" if slow.blas in CONDA_BLAS else f' "{numpy}"'
            yield Undo(f'conda install -c conda-forge "libblas=*=*{fast.blas}"{also}')
        else:
            source = "--no-binary" if fast.blas == "none" else "--only-binary"
            yield Undo(f'pip install --force-reinstall --no-deps {source} numpy "{numpy}"')

    def pins(self, change: Change, fix: Fix) -> frozenset[str]:
        """Another BLAS needs none, and another release of one does."""
        blas = fix.fast.lock.blas, fix.slow.lock.blas
        return frozenset() if all(blas) and blas[0] != blas[1] else change.slots.intersection(_BLAS_LIBRARIES)


class Cuda(_OwnKey):
    name, title, prior = "cuda", "CUDA", 1.5

    def claims(self, before: Locked, after: Locked) -> frozenset[str]:
        """NVIDIA's libraries, and the frameworks that differ only in what they were built for."""
        if before.lock.cuda == after.lock.cuda:
            return frozenset()

        def release(side: Locked, slot: str) -> str | None:
            return slots.version(side.slots[slot]).partition("+")[0] if slot in side.slots else None

        return slots.cuda_slots(before.lock, after.lock) | {
            slot
            for slot in before.slots.keys() | after.slots.keys()
            if _NVIDIA.match(slot)
            or (_FRAMEWORK.fullmatch(slot) and release(before, slot) == release(after, slot))
        }

    def list(self, before: Locked, after: Locked, claimed: frozenset[str]) -> Iterator[Change]:
        if before.lock.cuda != after.lock.cuda:
            yield self.change("cuda", before.lock.cuda, after.lock.cuda, self.claims(before, after))

    def commands(self, change: Change, fix: Fix) -> Iterator[Undo]:
        cuda = fix.fast.lock.cuda
        yield Undo(f'conda install "cuda-version={cuda}"' if cuda else "# install the framework's CPU build")


class OnePackage(Kind):
    name, prior, absent, has_releases = "package", 0.0, "absent", True

    def list(self, before: Locked, after: Locked, claimed: frozenset[str]) -> Iterator[Change]:
        names = before.slots.keys() | after.slots.keys()
        other_python = before.lock.python_minor != after.lock.python_minor
        for slot in sorted(names - claimed, key=lambda slot: (slot.startswith("conda:"), slot)):
            one, other = before.slots.get(slot), after.slots.get(slot)
            if same_slot(one, other):
                continue
            spelled = _spelled(one, other)
            if one and other:
                follows_blas = slot == "numpy" and numpy_source(before.lock) != numpy_source(after.lock)
                follows_python = (
                    other_python and type(one) is type(other) and _variant(one) == _variant(other)
                )
                if slots.version(one) == slots.version(other) and (follows_blas or follows_python):
                    continue
                if follows_blas:
                    spelled = (
                        slots.version(one),
                        slots.version(other),
                    )  # where it comes from is the BLAS's part
            plain = slot.removeprefix("conda:")
            name = f"{plain} (conda)" if plain != slot and plain in names else plain
            yield self.change(name, *spelled, frozenset({slot}))

    def is_asked(self, change: Change, before: Locked, after: Locked) -> bool:
        one, other = before.environment, after.environment
        asked = set(map(name_in, {*one.pip, *one.conda} ^ {*other.pip, *other.conda}))
        held = (side.slots[slot] for slot in change.slots for side in (before, after) if slot in side.slots)
        return not asked.isdisjoint({change.difference.name, *(package.name for package in held)})

    def in_originals(self, difference: Difference, originals: Mapping[str, Difference]) -> Difference | None:
        return difference if difference.key in originals else None

    def commands(self, change: Change, fix: Fix) -> Iterator[Undo]:
        (slot,) = change.slots
        wanted, held = fix.fixed.slots.get(slot), fix.slow.slots.get(slot)
        if slot.startswith("conda:") and any(isinstance(each.kind, Python | Blas) for each in fix.undone):
            return  # they bring their libraries along
        if held and type(held) is not type(wanted):
            yield Undo(
                "conda remove" if isinstance(held, CondaPackage) else "pip uninstall", _quoted(held.name)
            )
        if wanted:
            tool = "conda install" if isinstance(wanted, CondaPackage) else "pip install"
            if isinstance(held, PypiPackage) and tool == "pip install" and held.version == wanted.version:
                tool += " --force-reinstall --no-deps"
            yield Undo(tool, _quoted(spec(wanted, fix, extras=False)))

    def pins(self, change: Change, fix: Fix) -> frozenset[str]:
        return change.slots


def spec(package: Package, fix: Fix, extras: bool = True) -> str:
    """A requirement that pins it."""
    if isinstance(package, CondaPackage):
        rivals = (p for side in (fix.fast, fix.slow) for p in side.lock.conda if p.name == package.name)
        same_python = fix.fast.lock.python_minor == fix.slow.lock.python_minor
        by_build = same_python and any(
            p.version == package.version and p.build != package.build for p in rivals
        )
        return (
            f"{package.name}={package.version}={package.build}"
            if by_build
            else f"{package.name}=={package.version}"
        )
    asked = [
        text
        for text in (*fix.fast.environment.pip, *fix.slow.environment.pip)
        if name_in(text) == package.name
    ]
    if package.origin == "local":
        own = (fix.fast if package in fix.fast.lock.pypi else fix.slow).environment.pip
        paths = [text for text in own if text.startswith("/") or "://" in text]
        return next(
            (text for text in paths if text in asked or package.filename in text),
            paths[0] if paths else package.name,
        )
    chosen = next((match[0] for text in asked if extras and (match := re.search(r"\[.*?\]", text))), "")
    return f"{package.name}{chosen}=={package.version}"


def _quoted(text: str) -> str:
    text = mask_shapes(text)
    return (
        f'"{text}"' if re.fullmatch(r"[\w=.*\[\],+-]+", text) and re.search(r"[=*\[]", text) else quoted(text)
    )


def _variant(package: Package) -> object:
    """What tells two builds apart, the Python that they are for aside."""
    if isinstance(package, PypiPackage):
        return package.content or (package.origin == "local" and package.sha256)
    if not (match := re.search(r"(?:np\d+)?py\d+", package.build)):
        return package.build
    return package.build[: match.start()]


def _spelled(one: Package | None, other: Package | None) -> tuple[str | None, str | None]:
    if not one or not other or (slots.version(one) != slots.version(other) and type(one) is type(other)):
        return slots.version(one) if one else None, slots.version(other) if other else None

    def build(package: Package) -> str:
        if isinstance(package, CondaPackage):
            return package.build if type(one) is type(other) else "conda"
        if type(one) is not type(other):
            return "pip"
        if package.content or not package.sha256:
            return f"local {package.content[:7]}" if package.content else "published"
        tag = "source" if package.is_source else package.filename.removesuffix(".whl").rpartition("-")[2]
        return f"{tag} {package.sha256[:7]}"

    return f"{slots.version(one)} ({build(one)})", f"{slots.version(other)} ({build(other)})"
