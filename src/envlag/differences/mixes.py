"""A mix: the fast side, with some of its differences taken from the slow one.

Nothing is resolved again. A solver would put back what was taken out, and move what was not asked for.
"""

from collections.abc import Collection

from envlag.differences import slots
from envlag.differences.kind import Change, Fix
from envlag.differences.slots import Locked, numpy_source
from envlag.locking import releases
from envlag.locking.specs import is_built_for_python, spec_name
from envlag.model.environment import Environment
from envlag.model.errors import Unsolvable
from envlag.model.lock import CondaPackage, Lock, Package, PypiPackage
from envlag.model.pasted import PROJECT_FORM, Pasted

SETTINGS = ("env", "pass_env", "limits", "params", "mounts", "network")
"""The keys of an environment that take effect at launch."""


class Mixes:
    def __init__(self, fast: Locked, slow: Locked, changes: Collection[Change]) -> None:
        self.fast, self.slow = fast, slow
        self.changes = {change.difference.key: change for change in changes}
        self.sources = _sources(fast.environment, slow.environment)
        """An environment that can fetch either side's packages."""
        self._owners = {slot: key for key, change in self.changes.items() for slot in change.slots}
        self._fitted: dict[tuple[str, str, str | None], Package | Unsolvable] = {}

    def owner(self, slot: str) -> str | None:
        """The difference that decides which side a package comes from. None where both have the same."""
        if slot in self._owners or self.fast.slots.get(slot) == self.slow.slots.get(slot):
            return self._owners.get(slot)
        follows = "blas" if slot == "numpy" and self.numpy_follows_blas else "python"
        return follows if follows in self.changes else None

    @property
    def numpy_follows_blas(self) -> bool:
        sources = numpy_source(self.fast.lock), numpy_source(self.slow.lock)
        return all(sources) and sources[0] != sources[1]

    def side(self, key: str | None, taken: Collection[str]) -> Locked:
        return self.slow if key in taken else self.fast

    def mix(self, taken: Collection[str]) -> Locked:
        """Raises Unsolvable where a package has no build for the mix's Python or BLAS."""
        environment = self._environment(taken)
        if not any(change.slots for change in self.changes.values()):
            return Locked(environment, self.side("base", taken).lock)
        python, blas = self.side("python", taken), self.side("blas", taken)
        packages = {}
        for slot in self.fast.slots | self.slow.slots:
            side = self.side(self.owner(slot), taken)
            if slot in side.slots:
                packages[slot] = self.fit(slot, side, python, blas)
        calls = blas.lock.blas or self.side(self.owner("numpy"), taken).lock.blas
        lock = python.lock.but(
            blas=calls if "numpy" in packages else None,
            cuda=self.side(self.owner("torch") or "cuda", taken).lock.cuda,
            notes=(),
        )
        return Locked(environment, self.holding(lock, packages))

    def holding(self, lock: Lock, packages: dict[str, Package]) -> Lock:
        """`lock` with these packages, and any library that a build picked for this mix alone links to."""
        conda = {p.name: p for p in packages.values() if isinstance(p, CondaPackage)}
        libraries = {p.name: p for side in (self.fast, self.slow) for p in side.lock.conda if not p.provides}
        waiting = [
            p for p in conda.values() if p not in self.fast.lock.conda and p not in self.slow.lock.conda
        ]
        for package in waiting:
            for name in map(spec_name, package.depends):
                if name not in conda and name in libraries:
                    conda[name] = libraries[name]
                    waiting.append(libraries[name])
        pypi = sorted((p for p in packages.values() if isinstance(p, PypiPackage)), key=lambda p: p.name)
        return lock.but(conda=tuple(conda[n] for n in sorted(conda)), pypi=tuple(pypi))

    def fit(self, slot: str, side: Locked, python: Locked, blas: Locked) -> Package:
        """`side`'s version of a package, built for one side's Python and, if it is numpy, one side's BLAS."""
        package = side.slots[slot]
        source = numpy_source(blas.lock) if slot == "numpy" and self.numpy_follows_blas else None
        moves = source not in (None, numpy_source(side.lock))
        if not moves and python.lock.python_minor == side.lock.python_minor:
            return package
        key = package.identity, python.lock.python, source
        if key not in self._fitted:
            try:
                target = python.lock.but(blas=blas.lock.blas)
                self._fitted[key] = self._rebuilt(slot, package, target, source if moves else None, python)
            except Unsolvable as error:
                self._fitted[key] = error
        if isinstance(found := self._fitted[key], Unsolvable):
            raise found
        return found

    def _rebuilt(
        self, slot: str, package: Package, target: Lock, source: str | None, python: Locked
    ) -> Package:
        version = slots.version(package)
        found: Package | None
        if source in ("pip", "none"):
            found = releases.release(slot, version, target, self.sources)
            found = None if found and found.is_source and source == "pip" else found
        elif isinstance(package, PypiPackage) and not source:
            found = releases.refitted(package, target, self.sources)
        elif isinstance(package, CondaPackage) and not is_built_for_python(package):
            found = package
        else:
            own = python.slots.get(slot)
            if isinstance(own, CondaPackage) and own.version == package.version:
                return own
            builds = releases.conda_releases(package.name, target, self.sources)
            found = next((build for build in builds if build.version == package.version), None)
        if found is None:
            raise Unsolvable(f"{package.name} {version} has no such build for Python {target.python_minor}.")
        return found

    def _environment(self, taken: Collection[str]) -> Environment:
        fast = self.fast.environment
        mix = self.sources.but(**{key: getattr(fast, key) for key in (*SETTINGS, "base", "existing", "apt")})
        for change in (
            change for key, change in self.changes.items() if key in taken and change.undo is None
        ):
            mix = change.kind.apply(change, mix, self.slow.environment)
        return mix

    def fix(self, undone: Collection[str], fixed: Locked | None = None, has_conda: bool = True) -> Fix:
        """`fixed` is the mix without those differences, where it holds a release of its own."""
        fixed = fixed or self.mix(self.changes.keys() - set(undone))
        return Fix(self.fast, self.slow, fixed, tuple(self.changes[key] for key in undone), has_conda)


def _sources(fast: Environment, slow: Environment) -> Environment:
    keys = ("pip", "channels", "indexes")
    # A mix may hold either side's packages, so it is a stranger's if either is.
    untrusted = fast.is_untrusted or slow.is_untrusted
    forms = (PROJECT_FORM,) if fast.is_project or slow.is_project else ()
    return Environment(paste=Pasted(trusted=not untrusted, forms=forms) if untrusted or forms else None).but(
        **{key: tuple(dict.fromkeys(getattr(fast, key) + getattr(slow, key))) for key in keys}
    )
