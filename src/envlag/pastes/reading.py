"""Text -> paste: which kind of text it is, its listings, and what follows from them."""

import re
from dataclasses import replace
from difflib import get_close_matches
from pathlib import Path

from envlag.config.documents import KEYS, read_text
from envlag.config.nodes import argument, shown
from envlag.config.requirements import MAX_PACKAGES
from envlag.model.errors import BadInput
from envlag.pastes import conda_files, json_lists, lists, lock_files, outputs
from envlag.pastes.inference import Clues
from envlag.pastes.merging import merge
from envlag.pastes.passages import LONGEST_LINE, Passage, passages, spans
from envlag.pastes.paste import Listing, Paste

_OWN_KEYS = {key for keys in KEYS.values() for key in keys}
_KEY = re.compile(r"""["']?([\w.-]+)["']?[ \t]*:""")
_FOREIGN = re.compile(
    r"""(?m)^(?:```|[\w.-]+==\d|Package +Version|# Name +Version|["']?dependencies["']? *:)"""
)
_DIFF = re.compile(
    r"(?m)^(?:[\d,]+[acd][\d,]+|@@ -[\d,]+ \+[\d,]+ @@.*)\n(?:[ ].*\n){0,3}[<>+-] ?[\w.-]+ *(?:==?| )\d"
)
MAX_LINES = 50_000
_MOST_INCLUDES = 50


def parse_paste(text: str, label: str, path: Path) -> Paste | None:
    """None for one of envlag's own files."""
    if (
        _starts_with_own_key(text)
        and not _FOREIGN.search(text)
        and not re.search(r'"dependencies"\s*:', text)
    ):
        return None
    if hunk := _DIFF.search(text):
        raise BadInput(
            f"{label}:{text.count(chr(10), 0, hunk.start()) + 1}: this is a diff of two environments.",
            "Give each side's whole list as a file of its own.",
        )
    parts = _passages(text, label)
    listings = _listings(parts, label)
    _include(listings, path.parent, path.parent.resolve(), {path.resolve()})
    for listing in listings:
        if len(listing.packages) > MAX_PACKAGES:
            raise BadInput(
                f"{label}:{listing.line}: this list passes the limit of {MAX_PACKAGES:,} packages.",
                "List only what the scenario needs.",
            )
    if any(listing.packages for listing in listings):
        return _paste(listings, parts, label)
    # A misspelt key or a fence gets a better message from the reader of environment files.
    first = _first_line(text)
    key = _KEY.match(first)
    # A failed `conda env export` leaves an empty .yml, which must not pass for the default environment.
    is_yaml = path.suffix == ".yaml" or (path.suffix == ".yml" and first)
    if not _FOREIGN.search(text) and (is_yaml or (key and get_close_matches(key[1][:50], _OWN_KEYS))):
        return None
    if first.startswith("```") and len(parts) == 1 and _starts_with_own_key(text.partition(first)[2]):
        return None
    filled = [number for part in parts for number, line in part.lines if line]
    where = f"no list of packages on {spans(range(filled[0], filled[-1] + 1))}" if filled else "nothing in it"
    unread = "".join(f" Line {line}: {what}" for listing in listings for line, what in listing.remarks[:3])
    raise BadInput(
        f"{label}:{filled[0] if filled else 1}: the file holds no environment: there is {where}.{unread}",
        "Give an environment file, a requirements or lock file, an environment.yml,"
        " or the output of `pip freeze`, `pip list`, `conda list` or torch's collect_env.",
    )


def _passages(text: str, label: str) -> list[Passage]:
    if text.count("\n") > MAX_LINES:
        raise BadInput(
            f"{label}:{MAX_LINES + 1}: the file passes the limit of {MAX_LINES:,} lines.",
            "Keep the list of packages, and remove the logs around it.",
        )
    return passages(text)


def _first_line(text: str) -> str:
    return next((line.strip() for line in text.split("\n") if line.split("#")[0].strip(" \t-")), "")


def _starts_with_own_key(text: str) -> bool:
    first = _first_line(text)
    key = _KEY.match(first.lstrip("{ "))
    return key[1].split(".")[0] in _OWN_KEYS or key[1].startswith("x-") if key else first == "{"


def _listings(parts: list[Passage], label: str) -> list[Listing]:
    found: list[Listing] = []
    for part in parts:
        files = lock_files.find(part, label) or json_lists.find(part, label) or conda_files.find(part, label)
        taken = {number for listing in files for number in listing.lines}
        rest = replace(part, lines=[line for line in part.lines if line[0] not in taken])
        found += [*files, *lists.find(rest, alone=len(parts) == 1 and not files)]
    sure = {package.name for listing in found if not listing.doubtful for package in listing.packages}
    if sure:
        found = [each for each in found if not each.doubtful or any(p.name in sure for p in each.packages)]
    return sorted(found, key=lambda listing: listing.line)


def _include(listings: list[Listing], folder: Path, root: Path, seen: set[Path]) -> None:
    """Follows `-r`, but only to requirements files under the paste's own folder."""
    for listing in listings:
        for line, name in listing.includes:
            path = (folder / name).resolve() if re.fullmatch(r"[\w./-]{1,200}\.(?:txt|in)", name) else None
            if path in seen:
                continue
            if not (path and path.is_relative_to(root) and path.is_file() and len(seen) < _MOST_INCLUDES):
                what = f"{shown(name)} is not a requirements file in this one's folder, and is left out."
                listing.remarks.append((line, what))
                continue
            seen.add(path)
            inner = _listings(_passages(read_text(argument(str(path)), "an environment").text, name), name)
            _include(inner, path.parent, root, seen)
            for each in inner:
                listing.packages += [replace(package, line=line) for package in each.packages]
                listing.sources += [replace(source, line=line) for source in each.sources]
                listing.remarks += [(line, f"in {name}, line {at}: {what}") for at, what in each.remarks]


def _paste(listings: list[Listing], parts: list[Passage], label: str) -> Paste:
    packages, remarks = merge(listings, label)
    locks = [listing for listing in listings if listing.form in ("uv.lock", "pylock.toml")]
    locked = {number for listing in locks for number in listing.lines}
    lines = [
        (number, " ".join(text.split()))
        for part in parts
        for number, text in part.lines
        if text and number not in locked and len(text) <= LONGEST_LINE
    ]
    clues, pools = Clues(packages, lines, label), outputs.thread_pools(lines)
    loaded = outputs.numpy_pool(pools)
    # `pip freeze` and `pip list` show conda's numpy just as they show a wheel.
    from_wheels = bool(locks) or any(p.installer == "conda" for listing in listings for p in listing.packages)
    python, cuda = clues.python(), clues.cuda()
    blas = clues.blas(loaded and (loaded[0], loaded[2]), from_wheels=from_wheels)
    remarks += [*clues.remarks, *(remark for listing in listings for remark in listing.remarks)]
    if all(listing.partial for listing in listings if listing.packages):
        remarks.append((0, "The text lists only some of the packages. What they need is added."))
    read = {number for listing in listings for number in listing.lines}
    if others := [n for n, text in lines if n not in read and re.search(r"^[^#]*\w", text)]:
        remarks.append((0, f"No packages are taken from {spans(others)}."))
    names = {package.name for package in packages}
    return Paste(
        forms=tuple(dict.fromkeys(listing.form for listing in listings if listing.packages)),
        packages=tuple(packages),
        twins=tuple(each for listing in listings for each in listing.packages if each.name not in names),
        python=python,
        requires_python=next((listing.requires_python for listing in locks), ""),
        blas=blas,
        cuda=cuda,
        platform=clues.platform(),
        host=outputs.host(lines, loaded[1] if loaded else None),
        thread_pools=tuple(pool for _, pool in pools),
        variables={name: value for listing in listings for name, value in listing.variables.items()},
        sources=tuple(source for listing in listings for source in listing.sources),
        warnings=tuple(f"Line {line}: {what}" if line else what for line, what in sorted(remarks)),
    )
