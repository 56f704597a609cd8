"""The bodies of `doctor` and `capture`."""

import shutil
from pathlib import Path

import yaml

from envlag.cli import flags
from envlag.cli.answers import show_findings
from envlag.cli.terminal import Terminal, nearby
from envlag.config.environments import environment_name, load_environment, load_with_paste
from envlag.jobs.doctor import stages as examining
from envlag.model.errors import BadInput
from envlag.model.finding import Facts
from envlag.model.matrix import Cell, Matrix
from envlag.render.sentences import count
from envlag.runtimes import capture_script

_TEXT_ONLY = "Only its text was read. Add `--build` to build it and run every check."


def doctor(screen: Terminal, env: str, build: bool, runtime: str, trust_paste: bool) -> None:
    env = env or _on_path()
    environment, paste = load_with_paste(env, trust_paste=trust_paste)
    cell = Cell(name=environment_name(env), environment=environment)
    options = flags.options(runtime=runtime)
    if build and not cell.environment.existing:
        matrix = Matrix(name=cell.name, cells=(cell,), scenarios=())
        examined = examining.doctor_built(matrix, options, screen)
    else:
        examined = examining.doctor(environment, paste)
    facts, found = examined.facts, examined.findings
    name = cell.environment.existing or cell.name
    screen.line(f"{count(len(found), 'finding') if found else 'No findings'} in {name}.", "bold")
    if facts.blas:
        screen.line(f"BLAS: {_blas(facts)}")
    elif examined.source != "text":
        screen.line("BLAS: not checked, since it has no numpy that loads.", "yellow")
    notices = [*facts.unchecked, *([_TEXT_ONLY] if examined.source == "text" else [])]
    for notice in notices:
        screen.line(notice, "yellow")
    if found:
        screen.line()
        show_findings(screen, found)
        screen.line("To see whether one matters to your code, run `envlag compare` with and without its fix.")
    screen.emit(
        {
            "findings": [finding.model_dump(include={"id", "summary", "fix"}) for finding in found],
            "blas": facts.blas and facts.blas.blas,
            "blas_library": facts.blas and facts.blas.library,
            "blas_kernel": facts.blas and facts.blas.blas_kernel,
            "gflops": facts.gflops and round(facts.gflops, 1),
            "source": examined.source,
            "notices": notices,
        }
    )


def capture(screen: Terminal, out: str, env: str, script: str) -> None:
    if script and (out or env):
        raise BadInput("`--script` records nothing itself, so `--out` and `--env` do not go with it.")
    if script:
        path = _write(script, capture_script.text())
        screen.line(f"Wrote {nearby(path)}. On the other machine, run: python {path.name} environment.yaml")
        screen.emit({"script": str(path)})
        return
    if not out:
        raise BadInput("`--out` must be given.", "It names the environment file to write, like laptop.yaml.")
    text = examining.capture(load_environment(env or _on_path()))
    path, captured = _write(out, text), yaml.safe_load(text)
    left_out = captured["host"].get("left_out", [])
    packages = count(len(captured.get("conda", []) + captured.get("pip", [])), "package")
    screen.line(f"Wrote {nearby(path)}: Python {captured['python']} and {packages}.")
    for what in left_out:
        screen.line(f"Left out: {what}.", "yellow")
    screen.emit(
        {"out": str(path), "python": captured["python"], "blas": captured.get("blas"), "left_out": left_out}
    )


def _on_path() -> str:
    return "python:python" if shutil.which("python") else "python:python3"


def _blas(facts: Facts) -> str:
    assert facts.blas
    blas = facts.blas
    name = "pip (the one in numpy's wheel)" if blas.blas == "pip" else blas.blas
    details = (
        blas.blas_version and f"version {blas.blas_version}",
        blas.blas_kernel and f"kernel {blas.blas_kernel}",
        blas.blas_threads and count(blas.blas_threads, "thread"),
    )
    return ", ".join([name, *(str(detail) for detail in details if detail)])


def _write(name: str, text: str) -> Path:
    path = Path(name).expanduser().absolute()
    try:
        if path.is_file():
            with path.open(encoding="utf-8", errors="replace") as file:
                if file.readline(200) not in ("", text[: text.index("\n") + 1]):
                    raise BadInput(
                        f"{name} exists, and `capture` did not write it.", "Name another file, or remove it."
                    )
        path.write_text(text, encoding="utf-8")
    except OSError as error:
        raise BadInput(
            f"Cannot write {name}: {error.strerror}.", "Name a file in a folder of yours."
        ) from error
    return path
