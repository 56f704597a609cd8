"""One line of a requirements file, or of what `pip freeze` and pip-compile print."""

import re
from contextlib import suppress
from datetime import UTC, datetime
from urllib.parse import unquote

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from envlag.pastes.paste import Listed, Listing, PackageSource
from envlag.text.nodes import shown

NAME = r"[A-Za-z0-9](?:[\w.-]*[A-Za-z0-9])?"
_OPTION = re.compile(r"(--[a-z-]+|-[rcief])[ =]*(.*)")
_HARMLESS = ("--hash", "--require-hashes", "--prefer-binary", "--trusted-host")
_OTHERS = ("--pre", "--no-index", "--no-binary", "--only-binary", "--use-feature", "--no-deps")
_ADDRESS = re.compile(r"(?:(?:git|hg|svn|bzr)\+\S|file:|\.{1,2}(?:[/\\\[]|$)).*")
_ARCHIVE = re.compile(rf"({NAME}?)-(\d[\w.!+]*?)(?:-[\w.-]+\.whl|\.tar\.gz|\.zip)")
_EDITABLE = re.compile(rf"#+ Editable .*\(({NAME})==(\S+)\)")


def read(listing: Listing, number: int, text: str, above: str = "") -> bool:
    """Adds the line to `listing`, if pip could read it. `above` is the line before it."""
    text = re.sub(r"(?:^| )#.*", "", " ".join(text.split())).strip().removesuffix("\\").strip()
    if not text:
        return True
    if option := _OPTION.fullmatch(text):
        return _option(listing, number, option[1], option[2].strip("\"'"), above)
    text, *options = re.split(r"\s+(?=--[a-z])", text)
    package = requirement(number, text)
    if package:
        listing.packages.append(package)
        ignored = (each for each in options if not each.startswith(_HARMLESS))
        listing.remarks += [(number, f"the option {shown(each)} is not used.") for each in ignored]
    return package is not None


def requirement(number: int, text: str) -> Listed | None:
    if named := re.fullmatch(rf"({NAME}) *(\[[\w ,.-]*\])? *@ *((?:[\w+]+:|[./]).*?)(?: +; *(.*))?", text):
        return at_address(number, named[3], named[1], named[2] or "", named[4] or "")
    is_download = "://" in text and ("#egg=" in text or text.split("#")[0].endswith((".zip", ".tar.gz")))
    if _ADDRESS.fullmatch(text) or (" " not in text and (is_download or ".whl" in text)):
        return at_address(number, text)
    try:
        wanted = Requirement(text)
    except (InvalidRequirement, RecursionError):
        return None
    # An escape in a marker can make a line break, and uv is given one requirement a line.
    if wanted.url or not re.search("[A-Za-z]", wanted.name) or not str(wanted).isprintable():
        return None
    wanted.name = canonicalize_name(wanted.name)
    pins = [each.version for each in wanted.specifier if each.operator in ("==", "===")]
    version = next((pin for pin in pins if not pin.endswith("*")), None)
    return Listed(wanted.name, version, number, "pip", str(wanted), marker=str(wanted.marker or ""))


def pinned(number: int, name: str, version: str, address: str = "", marker: str = "") -> Listed:
    name = canonicalize_name(name)
    spec = f"{name}=={version}" if is_version(version) else name
    spec += f"; {marker}" if marker else ""
    return Listed(name, version or None, number, "pip", spec, address=address, marker=marker)


def is_version(text: str) -> bool:
    try:
        Version(text)
    except (InvalidVersion, ValueError):
        return False
    return True


def at_address(number: int, address: str, name: str = "", extras: str = "", marker: str = "") -> Listed:
    archive = _ARCHIVE.fullmatch(unquote(re.split("[#?]", address)[0]).replace("\\", "/").rpartition("/")[2])
    egg = re.search(rf"[#&]egg=({NAME})", address)
    repository = re.match(r"git\+\w+://[^/]*/(?:[^@#/]*/)*(\w[\w.-]*?)(?:\.git)?/?(?:[@#]|$)", address)
    name = canonicalize_name(name or next((match[1] for match in (egg, archive, repository) if match), ""))
    is_release = archive and canonicalize_name(archive[1]) == name and is_version(archive[2])
    version = archive[2] if archive and is_release else None
    spec = f"{name}{extras}{f'=={version}' if version else ''}{f'; {marker}' if marker else ''}"
    try:
        is_valid = str(Requirement(spec)).isprintable()
    except (InvalidRequirement, RecursionError):
        is_valid = False
    if not is_valid:
        spec, marker = name, ""
    built = None
    if stamp := re.match(r"file:.*_(1\d{9})(?:\d{3})?/work\b", address):
        with suppress(ValueError, OverflowError):
            built = datetime.fromtimestamp(int(stamp[1]), UTC).date()
    return Listed(name, version, number, "pip", spec, marker=marker, address=address, built=built)


def _option(listing: Listing, number: int, flag: str, value: str, above: str) -> bool:
    if flag in _HARMLESS:
        return True
    if flag in (*_OTHERS, "-c", "--constraint"):
        listing.remarks.append((number, f"the option {shown(f'{flag} {value}'.strip())} is not used."))
    elif not value:
        return False
    elif flag in ("-i", "--index-url", "--extra-index-url"):
        listing.sources.append(PackageSource("index", value, number))
    elif flag in ("-f", "--find-links"):
        listing.sources.append(PackageSource("page of links", value, number))
    elif flag in ("-r", "--requirement"):
        listing.includes.append((number, value))
    elif flag in ("-e", "--editable"):
        if told := _EDITABLE.fullmatch(above.strip()):
            listing.packages.append(pinned(number, told[1], told[2], value))
        else:
            named = requirement(number, value)
            listing.packages.append(named if named and named.address else at_address(number, value))
    else:
        return False
    return True
