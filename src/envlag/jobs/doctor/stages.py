"""`doctor` and `capture`: one look at an environment, with no scenario and no run."""

import shutil
from contextlib import closing
from pathlib import Path

import yaml

from envlag.config.environments import environment_name, load_environment
from envlag.findings import facts
from envlag.guest.capture import document
from envlag.jobs import steps
from envlag.jobs.doctor import gpu_runs
from envlag.jobs.doctor.answer import CaptureAnswer, CaptureScriptAnswer, DoctorAnswer
from envlag.jobs.flags import Flags
from envlag.model.environment import Environment
from envlag.model.errors import BadInput, BuildFailed
from envlag.model.matrix import Cell, Matrix
from envlag.model.progress import Progress
from envlag.runtimes import capture_script, probes, surveys
from envlag.runtimes.choice import Runtimes


def doctor(flags: Flags, progress: Progress) -> DoctorAnswer:
    env = flags.env or _on_path()
    environment, paste = flags.reader().load(env)
    flags.reader().check_used([environment])
    name, options = environment_name(env), flags.options()
    if flags.gpu:
        gpu_runs.admit(environment)
    if environment.existing:
        with progress.step(f"Reading {environment.existing}", quiet=True):
            answer = DoctorAnswer.of(str(environment.existing), "probe", facts.observed(probe(environment)))
        return gpu_runs.with_checks(answer, environment, progress) if flags.gpu else answer
    if not flags.build:
        return DoctorAnswer.of(name, "text", facts.stated(environment, paste))
    matrix = Matrix(name=name, cells=(Cell(name=name, environment=environment),), scenarios=())
    preparation = steps.built(matrix, options, progress)
    if preparation.failed:
        raise BuildFailed(preparation.failed[0].reason)
    with progress.step(f"Reading {name}", quiet=True):
        return DoctorAnswer.of(name, "probe", facts.observed(probes.as_trial(preparation.ready[name])))


def capture(out: str, env: str, script: str, progress: Progress) -> CaptureAnswer | CaptureScriptAnswer:
    if script and (out or env):
        raise BadInput("`--script` records nothing itself, so `--out` and `--env` do not go with it.")
    if script:
        return CaptureScriptAnswer(script=_write(script, capture_script.text()))
    if not out:
        raise BadInput("`--out` must be given.", "It names the environment file to write, like laptop.yaml.")
    environment = load_environment(env or _on_path())
    if not environment.existing:
        raise BadInput(
            "`capture` records an environment that exists, and this is a description of one.",
            "Give `--env python:PATH`, `image:TAG` or `ssh://HOST/PATH`.",
        )
    with progress.step(f"Reading {environment.existing}", quiet=True):
        text = document(probe(environment))
    captured = yaml.safe_load(text)
    answer = CaptureAnswer(
        out=_write(out, text),
        python=captured["python"],
        blas=captured.get("blas"),
        left_out=captured["host"].get("left_out", []),
    )
    answer._packages = len(captured.get("conda", []) + captured.get("pip", []))
    return answer


def probe(environment: Environment) -> probes.Probed:
    assert environment.existing
    if environment.existing.kind == "python":
        return probes.as_caller(environment)
    with closing(Runtimes(None, [environment])) as runtimes:
        (runtime := runtimes.of(environment)).admit(environment)
        return probes.as_trial(surveys.open_existing(runtime, environment)[0])


def _on_path() -> str:
    return "python:python" if shutil.which("python") else "python:python3"


def _write(name: str, text: str) -> str:
    """Returns the absolute path."""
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
    return str(path)
