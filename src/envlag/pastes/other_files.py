"""Files that name packages, but are no list of them. Their words must not be read as one."""

import re
from dataclasses import dataclass

from envlag.model.errors import BadInput
from envlag.pastes.passages import Passage
from envlag.pastes.paste import Listing
from envlag.text.files import TextFile


@dataclass(frozen=True)
class _Other:
    what: str
    name: str
    """A pattern for its file's name."""
    start: str
    """And one for its text, from the first line that is no comment."""
    fix: str


_FOLDER = "Give the project's folder, or the output of `pip freeze`."
_FREEZE = "Give the output of `pip freeze` from the environment that it runs in."
_INSTRUCTION = "(?:FROM|ARG|RUN|COPY|ADD|ENV|WORKDIR|LABEL|MAINTAINER|USER|SHELL|EXPOSE|CMD|ENTRYPOINT) "
_DOCKERFILE = _Other(
    "a Dockerfile",
    r"(?i:(?:.*[._-])?(?:docker|container)file(?:[._-].*)?(?<!\.txt)(?<!\.md)(?<!\.in)(?<!\.yml)(?<!\.yaml))",
    rf"(?i:ARG .*\n)*(?:FROM +\S|(?i:from +(?:--\S+ +)?\S+(?: +as +\S+)?\n{_INSTRUCTION}))",
    "Give `dockerfile:{path}`, for the image that it builds.",
)
_OTHERS = (
    _DOCKERFILE,
    _Other("an Apptainer definition", "", r"(?i:Bootstrap): *\w+\n", _FREEZE),
    _Other("a Pipfile", "Pipfile", r"\[\[source\]\]|\[(?:dev-)?packages\]", "Give its Pipfile.lock."),
    _Other("a pixi manifest", r"pixi\.toml", r"\[workspace\]\n", "Give its pixi.lock."),
    _Other("a setup.py", r"setup\.py", r"(?:from|import) (?:setuptools|distutils)\b", _FOLDER),
    _Other("a setup.cfg", r"setup\.cfg", r"\[metadata\]\n(?:.*\n)*?\[options\]|\[options\]", _FOLDER),
    _Other("a tox.ini", r"tox\.ini", r"\[(?:tox|testenv)\]", _FOLDER),
    _Other("a conda recipe", r"(?:meta|recipe)\.yaml", r"\{% *set ", _FREEZE),
    _Other("a script or a notebook", r".*\.(?:py|ipynb|sh|bat|ps1)", r'\{\s*"cells" *:', _FREEZE),
)


def _starting(lines: list[str]) -> _Other | None:
    content = [text[:200] for line in lines if (text := line.strip()) and not text.startswith("#")]
    start = "".join(f"{text}\n" for text in content[:100]).replace("\\\n", "")
    return next((other for other in _OTHERS if re.match(other.start, start)), None)


def refuse(file: TextFile) -> None:
    named = (other for other in _OTHERS if re.fullmatch(other.name, file.path.name))
    # Text with a fence is an issue, which may hold a list further down.
    if other := next(named, None) or ("\n```" not in file.text and _starting(file.text.split("\n"))):
        raise BadInput(
            f"{file.label}:1: this is {other.what}, not a list of packages.",
            other.fix.format(path=file.label),
        )


def pass_over(passage: Passage) -> list[Listing]:
    """One that is quoted among other text."""
    if passage.fenced and (other := _starting([text for _, text in passage.lines])):
        numbers = [number for number, text in passage.lines if text]
    else:
        other, numbers = _DOCKERFILE, _instructions(passage)
    if not numbers:
        return []
    remark = f"this is {other.what}, and no packages are taken from it. {other.fix.format(path='PATH')}"
    return [Listing(other.what, numbers[0], remarks=[(numbers[0], remark)], lines=set(numbers))]


def _instructions(passage: Passage) -> list[int]:
    """The lines of a Dockerfile that no fence sets apart."""
    if not re.search("(?m)^(?:FROM|RUN) ", passage.text):
        return []
    numbers, continues = [], False
    for number, text in passage.lines:
        if continues or re.match(_INSTRUCTION, text):
            numbers.append(number)
            continues = text.endswith("\\") or (continues and text.lstrip()[:1] in ("", "#"))
    return numbers
