"""How a lock differs from the paste that it was made for."""

from collections import defaultdict
from collections.abc import Sequence

from packaging.utils import canonicalize_name

from envlag.locking.names import BLAS_PACKAGES, distribution
from envlag.locking.specs import satisfies, spec_name
from envlag.model.environment import Environment
from envlag.model.lock import Lock
from envlag.model.pasted import Pasted, PastedPackage


def changes(paste: Pasted, environment: Environment, conda: Sequence[PastedPackage], lock: Lock) -> list[str]:
    """`conda` are the paste's conda packages that were still wanted."""
    held = {package.name: package for package in lock.conda}
    wheels = {package.name: package.version for package in lock.pypi}
    groups: dict[str, list[str]] = defaultdict(list)
    other_version = "Other versions, since the channels lack the pasted ones or refuse them together"
    for each in conda:
        found, asked = held.get(spec_name(each.spec)), f"{each.name} {each.version or ''}".strip()
        if found and not satisfies(each.spec, found):
            groups[other_version].append(f"{asked} -> {found.version}")
        elif found and each.build and found.build != each.build:
            groups["The same versions in other builds"].append(each.name)
        elif not found and (version := wheels.get(distribution(each.name))):
            changed = asked if version == each.version else f"{asked} -> {version}"
            groups["From pip, since conda has none that fits"].append(changed)
        elif not found:
            groups["Left out, since no channel in use has one that fits"].append(asked)
    for each in paste.packages:
        if each.conda and BLAS_PACKAGES.fullmatch(each.name) and (found := held.get(each.name)):
            if each.version not in (None, found.version) and each.name != "blas":
                groups[other_version].append(f"{each.name} {each.version} -> {found.version}")
        elif each.built and each.spec in environment.pip and each.name in lock.distributions:
            guess = f"{each.name} {lock.distributions[each.name]}"
            groups["Versions guessed from the day that conda built each"].append(guess)
    listed = {name for each in paste.packages for name in (each.name, distribution(each.name))}
    listed |= {canonicalize_name(spec_name(spec)) for spec in (*environment.pip, *environment.conda)}
    for name, version in sorted(lock.distributions.items()):
        if name not in listed:
            groups["Added, though the paste does not list them"].append(f"{name} {version}")
    notes = [f"{what}: {', '.join(items)}." for what, items in groups.items()]
    if (
        paste.python
        and paste.python == environment.python
        and not f"{lock.python}.".startswith(f"{paste.python}.")
    ):
        notes.append(f"Python is {lock.python} in place of {paste.python}, which the channels lack.")
    if paste.cuda and paste.cuda == environment.cuda and not lock.cuda:
        runtime = next((v for name, v in wheels.items() if name.startswith("nvidia-cuda-runtime")), None)
        if not f"{runtime}.".startswith(f"{paste.cuda}."):
            brought = (
                f"the wheels bring {runtime}" if runtime else "a wheel uses the one that it was built for"
            )
            notes.append(f"CUDA {paste.cuda} is not held: {brought}.")
    return notes
