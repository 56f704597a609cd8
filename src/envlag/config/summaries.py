"""An environment's Python, BLAS, CUDA and packages, as far as its own text tells them."""

from dataclasses import dataclass

from envlag.config.nodes import argument
from envlag.config.requirements import read_pip
from envlag.model.environment import Environment
from envlag.pastes import conda_lines, pip_lines
from envlag.pastes.inference import Clues
from envlag.pastes.paste import Listed
from envlag.pastes.translation import OLDEST_PYTHON


@dataclass(frozen=True)
class Summary:
    python: str | None
    blas: str | None
    cuda: str | None
    packages: dict[str, str | None]
    """Normalised name -> version. A paste's are all here, those that are left out too."""
    warnings: tuple[str, ...]


def summarise(environment: Environment) -> Summary:
    paste = environment.paste
    pasted = {each.spec for each in paste.packages} if paste else set()
    own = [
        package for text in environment.conda if text not in pasted if (package := conda_lines.spec(0, text))
    ]
    own += [_from_pip(text) for text in environment.pip if text not in pasted]
    # Where conda and pip both hold a package, pip's is the one imported.
    listed = sorted(
        paste.packages if paste else (), key=lambda each: (each.version is not None, not each.conda)
    )
    versions = {each.name: each.version for each in listed} | {each.name: each.version for each in own}
    python = environment.python
    if paste and paste.python and python == OLDEST_PYTHON:
        python = paste.python  # a warning tells of its stand-in
    clues = Clues(own, (), "")
    warnings = paste.warnings if paste else ()
    if environment.existing:
        warnings += (
            f"{environment.existing} is not looked into here. `envlag capture` lists what it holds.",
        )
    return Summary(
        python=python or versions.get("python"),
        blas=environment.blas or clues.blas(None, from_wheels=True),
        cuda=environment.cuda or clues.cuda(),
        packages=dict(sorted(versions.items())),
        warnings=warnings,
    )


def _from_pip(text: str) -> Listed:
    found = pip_lines.requirement(0, text)
    return (
        found
        if found and found.name
        else Listed(read_pip(argument(text), "`pip`")[0].package, None, 0, "pip", text)
    )
