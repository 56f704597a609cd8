"""Several listings -> the packages of one environment, or an error where they show two."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations

from packaging.requirements import Requirement
from packaging.utils import canonicalize_version

from envlag.locking.specs import distribution, spec_name
from envlag.model.errors import BadInput
from envlag.pastes.passages import spans
from envlag.pastes.paste import Listed, Listing

_MOST_LISTINGS = 20
_MOST_MENTIONS = 3
_ONE_EACH = "Save each in a file of its own. `compare` and `why` take one for each side."


def merge(listings: Sequence[Listing], label: str) -> tuple[list[Listed], list[tuple[int, str]]]:
    """The packages, and remarks on them."""
    listings = [listing for listing in listings if listing.packages]
    listings, remarks = _without_mentions(listings)
    if len(listings) > _MOST_LISTINGS:
        raise _two(listings[0], listings[1], label, f", among {len(listings)}")
    for listing in listings:
        remarks += _check_repeats(listing, label)
    for one, other in combinations(listings, 2):
        _check_same(one, other, label)
    # conda's lists tell who installed what, so they go first.
    ordered = sorted(
        listings, key=lambda listing: (listing.partial, listing.is_labelled, not _has_conda(listing))
    )
    packages: list[Listed] = []
    for listing in ordered:
        known = {distribution(each.name) for each in packages if each.version}
        added = [each for each in _without_twins(listing, remarks) if distribution(each.name) not in known]
        pinned = {distribution(each.name) for each in added if each.version}
        packages = [each for each in packages if distribution(each.name) not in pinned] + added
    forks = defaultdict(set)
    for package in packages:
        if package.marker and package.version:
            forks[package.name].add(package.version)
    if names := [name for name, versions in forks.items() if len(versions) > 1]:
        remarks.append(
            (0, f"The Python or the platform picks among several versions of: {', '.join(names)}.")
        )
    if len(listings) > 1:
        parts = " and ".join(f"{listing.form} (line {listing.line})" for listing in listings)
        remarks.append((0, f"These agree, and are read as one environment: {parts}."))
    return packages, remarks


def _without_mentions(listings: Sequence[Listing]) -> tuple[list[Listing], list[tuple[int, str]]]:
    """Beside a tool's list, `Ray 2.9` is someone's word for what it shows, and no second environment."""
    printed = [listing for listing in listings if not listing.is_labelled]
    held = {distribution(each.name): each for listing in printed for each in listing.packages if each.version}
    kept, remarks = [], []
    for listing in listings:
        if listing.is_labelled and len(listing.packages) <= min(_MOST_MENTIONS, len(held)):
            for package in listing.packages:
                if (other := held.get(package.name)) and not (
                    _agree(package, other) or _starts(other, package)
                ):
                    what = (
                        f"{package.name} is {package.version} here, and {other.version} on line {other.line}."
                    )
                    remarks.append((package.line, f"{what} The list's is used."))
            listing = replace(listing, packages=[each for each in listing.packages if each.name not in held])
        kept += [listing] if listing.packages else []
    return kept, remarks


def _has_conda(listing: Listing) -> bool:
    return any(package.installer == "conda" for package in listing.packages)


def _release(package: Listed) -> str:
    return canonicalize_version((package.version or "").split("+")[0][:100])


def _agree(one: Listed, other: Listed) -> bool:
    if one.version and other.version:
        if one.installer == other.installer and "+" in one.version and "+" in other.version:
            return one.version == other.version
        if one.build and other.build and "*" not in one.build + other.build and one.build != other.build:
            return False
        loose = (
            a.installer == "conda" and "==" not in a.spec and _starts(b, a) for a, b in _both(one, other)
        )
        return _release(one) == _release(other) or any(loose)
    return all(_allows(a, b.version) for a, b in _both(one, other) if b.version)


def _both(one: Listed, other: Listed) -> list[tuple[Listed, Listed]]:
    return [(one, other), (other, one)]


def _starts(package: Listed, prefix: Listed) -> bool:
    return f"{package.version}.".startswith(f"{prefix.version}.")


def _allows(wanted: Listed, version: str) -> bool:
    if wanted.installer == "conda":
        return True
    try:
        return Requirement(wanted.spec).specifier.contains(version, prereleases=True)
    except ValueError:
        return True


def _described(package: Listed) -> str:
    return f"{package.version or package.spec} {package.build}".strip()


def _check_repeats(listing: Listing, label: str) -> list[tuple[int, str]]:
    first: dict[tuple[str, str, str], Listed] = {}
    repeated = []
    for package in listing.packages:
        # To conda, `prompt-toolkit` and `prompt_toolkit` are two packages.
        name = spec_name(package.spec) if package.installer == "conda" else package.name
        key = (package.installer, name, package.marker)
        earlier = first.setdefault(key, package)
        if earlier is package or not name:
            continue
        if not _agree(earlier, package):
            raise BadInput(
                f"{label}:{package.line}: there are two versions of {name}:"
                f" {_described(earlier)} on line {earlier.line},"
                f" and {_described(package)} on line {package.line}",
                f"Keep one. If the text holds two environments: {_ONE_EACH[0].lower()}{_ONE_EACH[1:]}",
            )
        repeated += [package.line] if package.spec == earlier.spec else []
        first[key] = earlier if earlier.version else package
    if repeated:
        _check_halves(listing, repeated[0], label)
    return [(0, f"Packages are repeated on {spans(repeated)}. Each counts once.")] if repeated else []


def _check_halves(listing: Listing, repeat: int, label: str) -> None:
    """Two lists with only a heading between them are read as one, which then mostly repeats itself."""
    heading = max((line for line, _ in listing.remarks if line < repeat), default=0)
    above = [package for package in listing.packages if package.line < heading]
    below = [package for package in listing.packages if package.line > heading]
    shared = {package.name for package in above} & {package.name for package in below}
    if shared and 2 * len(shared) >= max(len(above), len(below)):
        one, other = (
            Listing(listing.form, half[0].line, packages=half, lines={package.line for package in half})
            for half in (above, below)
        )
        _check_same(one, other, label)


def _without_twins(listing: Listing, remarks: list[tuple[int, str]]) -> list[Listed]:
    """Without repeats, and with one of each package that both conda and pip list."""
    unique = {(each.installer, each.spec, each.address): each for each in reversed(listing.packages)}
    packages = list(reversed(unique.values()))
    by_pip = {each.name: each for each in packages if each.installer == "pip"}
    dropped = set()
    for package in filter(_is_distribution, packages):
        if package.installer == "conda" and (twin := by_pip.get(distribution(package.name))):
            # collect_env's pip also sees what conda installed.
            if _agree(package, twin) and (listing.partial or not twin.version):
                dropped.add(twin)
            else:
                dropped.add(package)
                both = f"conda's {_described(package)} on line {package.line}, and pip's {_described(twin)}"
                remarks.append((twin.line, f"there are two of {twin.name}: {both}. pip's is used."))
    return [package for package in packages if package not in dropped]


def _is_distribution(package: Listed) -> bool:
    """conda's `tzdata` and `ninja`, say, are not the Python packages of those names."""
    unknown = not package.build and package.name != "tzdata"
    return package.installer == "pip" or unknown or "py" in package.build


def _check_same(one: Listing, other: Listing, label: str) -> None:
    theirs = defaultdict(list)
    for package in other.packages:
        theirs[distribution(package.name)].append(package)
    for package in one.packages:
        rivals = [
            rival
            for rival in theirs.get(distribution(package.name), ())
            if rival.installer == package.installer or (_is_distribution(rival) and _is_distribution(package))
        ]
        if package.name and rivals and not any(_agree(package, rival) for rival in rivals[:10]):
            if one.partial and any(twin.name == package.name and twin != package for twin in one.packages):
                continue
            raise _two(
                one,
                other,
                label,
                f". {package.name} is {_described(package)} on line {package.line},"
                f" and {_described(rivals[0])} on line {rivals[0].line}",
            )
    names = [{package.name for package in listing.packages} for listing in (one, other)]
    same_kind = _has_conda(one) == _has_conda(other) and (one.form == other.form or not names[0] & names[1])
    if same_kind and not (one.partial or other.partial) and (apart := names[0] ^ names[1]):
        raise _two(one, other, label, f". Only one of them holds {min(apart)}")


def _two(one: Listing, other: Listing, label: str, detail: str) -> BadInput:
    first, second = (
        f"{each.form} on {spans(range(min(each.lines), max(each.lines) + 1))}" for each in (one, other)
    )
    return BadInput(
        f"{label}:{other.line}: there are two environments here: {first}, and {second}{detail}", _ONE_EACH
    )
