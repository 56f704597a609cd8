"""Text -> paste: the table of readers, the listings that they find, and what follows from those.

The text may have prose, fences, prompts and quoting around it. Lists that agree, such as `pip freeze` and
`conda list`, make one environment. `-r` is followed within the file's own folder. A table with two versions
in each row, such as `pip list --outdated`, is not read. A word alone on its line is no package where it is a
heading, the answer in an issue form, or capitalised among prose.
"""

import re
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

from envlag.locking.specs import distribution
from envlag.model.errors import BadInput
from envlag.pastes import conda_files, documents, dumps, lists, other_files
from envlag.pastes.clues import Clues, host, numpy_pool, only_python, thread_pools
from envlag.pastes.document import Choice
from envlag.pastes.merging import merge
from envlag.pastes.passages import LONGEST_LINE, Passage, passages, spans
from envlag.pastes.paste import MAX_PACKAGES, Listing, NoPackages, Paste
from envlag.text.files import TextFile, read_text
from envlag.text.nodes import argument, shown

READERS: tuple[Callable[[Passage], list[Listing]], ...] = (
    other_files.pass_over,
    lists.read_json,
    conda_files.read_environment_yml,
    dumps.read_labelled,
    lists.read_lines,
    dumps.read_spaced,
)
"""Each gets the lines that those before it did not account for, so the loosest comes last."""
_DIFF = re.compile(
    r"(?m)^(?:[\d,]+[acd][\d,]+|@@ -[\d,]+ \+[\d,]+ @@.*)\n(?:[ ].*\n){0,3}[<>+-] ?[\w.-]+ *(?:==?| )\d"
)
_MOST_INCLUDES = 50


def parse_dependency_file(file: TextFile, choice: Choice) -> Paste | None:
    """A lock or project file with nothing around it. None for any other text."""
    other_files.refuse(file)
    if listing := documents.read_whole(file, choice):
        _complete([listing], file)
        return _paste([listing], [], file.label)
    return None


def parse_paste(file: TextFile, parts: list[Passage], choice: Choice) -> Paste:
    """`parts` are the file's passages."""
    text, label = file.text, file.label
    if hunk := _DIFF.search(text):
        raise BadInput(
            f"{label}:{text.count(chr(10), 0, hunk.start()) + 1}: this is a diff of two environments.",
            "Give each side's whole list as a file of its own.",
        )
    listings = _listings(parts, partial(documents.read_passage, file=file, choice=choice))
    _complete(listings, file)
    if any(listing.packages for listing in listings):
        if not any(listing.is_lock for listing in listings):
            choice.check(label)
        return _paste(listings, parts, label)
    filled = [number for part in parts for number, line in part.lines if line]
    where = f"no list of packages on {spans(range(filled[0], filled[-1] + 1))}" if filled else "nothing in it"
    unread = "".join(f" Line {line}: {what}" for listing in listings for line, what in listing.remarks[:3])
    raise NoPackages(
        f"{label}:{filled[0] if filled else 1}: the file holds no environment: there is {where}.{unread}",
        "Give an environment file, a requirements, project or lock file, an environment.yml,"
        " or the output of `pip freeze`, `pip list`, `conda list` or a library's `show_versions()`.",
    )


def _complete(listings: list[Listing], file: TextFile) -> None:
    _include(listings, file.path.parent, file.path.parent.resolve(), {file.path.resolve()})
    for listing in listings:
        if len(listing.packages) > MAX_PACKAGES:
            raise BadInput(
                f"{file.label}:{listing.line}: this list passes the limit of {MAX_PACKAGES:,} packages.",
                "List only what the scenario needs.",
            )


def _listings(parts: list[Passage], *first: Callable[[Passage], list[Listing]]) -> list[Listing]:
    found: list[Listing] = []
    for part in parts:
        for read in (*first, *READERS):
            if listings := read(part):
                found += listings
                taken = {number for listing in listings for number in listing.lines}
                part = replace(
                    part, lines=[line for line in part.lines if line[0] not in taken], is_whole=False
                )
    sure = {p.name for each in found if not (each.doubtful or each.is_labelled) for p in each.packages}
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
            inner = _listings(
                passages(read_text(argument(str(path)), "a requirements file", "5 MB").text, name)
            )
            _include(inner, path.parent, root, seen)
            for each in inner:
                listing.packages += [replace(package, line=line) for package in each.packages]
                listing.sources += [replace(source, line=line) for source in each.sources]
                listing.remarks += [(line, f"in {name}, line {at}: {what}") for at, what in each.remarks]


def _paste(listings: list[Listing], parts: list[Passage], label: str) -> Paste:
    packages, remarks = merge(listings, label)
    locks = [listing for listing in listings if listing.is_lock]
    locked = {number for listing in locks for number in listing.lines}
    lines = [
        (number, " ".join(text.split()))
        for part in parts
        for number, text in part.lines
        if text and number not in locked and len(text) <= LONGEST_LINE
    ]
    clues, pools = Clues(packages, lines, label), thread_pools(lines)
    loaded = numpy_pool(pools)
    # `pip freeze` and `pip list` show conda's numpy just as they show a wheel.
    from_wheels = bool(locks) or any(p.installer == "conda" for listing in listings for p in listing.packages)
    requires_python = next((listing.requires_python for listing in locks), "")
    python, cuda = clues.python() or only_python(requires_python), clues.cuda()
    blas = clues.blas(loaded and (loaded[0], loaded[2]), from_wheels=from_wheels)
    remarks += [*clues.remarks, *(remark for listing in listings for remark in listing.remarks)]
    whole = {distribution(p.name) for listing in listings if not listing.partial for p in listing.packages}
    # A pin or two beside a dump do not make it whole.
    if len({distribution(package.name) for package in packages} - whole) >= max(len(whole), 1):
        remarks.append((0, "The text lists only some of the packages. What they need is added."))
    read = {number for listing in listings for number in listing.lines}
    if others := [n for n, text in lines if n not in read and re.search(r"^[^#]*\w", text)]:
        remarks.append((0, f"No packages are taken from {spans(others)}."))
    names = {package.name for package in packages}
    return Paste(
        forms=tuple(
            dict.fromkeys(listing.form for listing in listings if listing.packages or listing.is_lock)
        ),
        packages=tuple(packages),
        twins=tuple(each for listing in listings for each in listing.packages if each.name not in names),
        python=python,
        requires_python=requires_python,
        blas=blas,
        cuda=cuda,
        platform=next((listing.platform for listing in locks if listing.platform), clues.platform()),
        host=host(lines, loaded[1] if loaded else None),
        thread_pools=tuple(pool for _, pool in pools),
        variables={name: value for listing in listings for name, value in listing.variables.items()},
        sources=tuple(source for listing in listings for source in listing.sources),
        warnings=tuple(f"Line {line}: {what}" if line else what for line, what in sorted(remarks)),
    )
