"""Findings on how Python and its packages were built and installed."""

from envlag.model.finding import Facts, Finding

_PROTOBUF = "PROTOCOL_BUFFERS_PYTHON_IMPLEMENTATION"
_NAMED = 4


def emulated(facts: Facts) -> Finding | None:
    if not facts.host.emulated:
        return None
    return Finding(
        id="emulated-x86",
        summary=f"This is x86 code under an emulator: the CPU reads as {facts.host.cpu or 'another kind'}.",
        fix="docker build --platform linux/arm64 ...  # on Arm; outside Docker, install an arm64 Python",
    )


def slow_python(facts: Facts) -> Finding | None:
    kinds = {
        "debug": ("debug-python", "Python is a debug build, which checks itself at every step."),
        "unoptimised": ("unoptimised-python", "Python was compiled without optimisation (-O0 or -Og)."),
    }
    if facts.host.python_build not in kinds:
        return None
    name, summary = kinds[facts.host.python_build]
    return Finding(id=name, summary=summary, fix="conda create -n release -c conda-forge python")


def pure_protobuf(facts: Facts) -> Finding | None:
    return _pure(facts, "protobuf", _PROTOBUF if facts.variables.get(_PROTOBUF) == "python" else None)


def pure_msgpack(facts: Facts) -> Finding | None:
    return _pure(
        facts, "msgpack", "MSGPACK_PUREPYTHON" if facts.variables.get("MSGPACK_PUREPYTHON") else None
    )


def pure_pyyaml(facts: Facts) -> Finding | None:
    return _pure(facts, "pyyaml", None)


def _pure(facts: Facts, package: str, switch: str | None) -> Finding | None:
    if package not in facts.pure_python and not (switch and package in facts.packages):
        return None
    why = f"{switch}={facts.variables[switch]} turns it off" if switch else "it is missing or does not load"
    return Finding(
        id=f"pure-python-{package}",
        summary=f"{package} runs as plain Python, without its compiled part: {why}.",
        fix=f"unset {switch}"
        if switch
        else f"pip install --force-reinstall --no-deps --only-binary {package} {package}",
    )


def no_bytecode(facts: Facts) -> Finding | None:
    if not facts.uncompiled:
        return None
    more = len(facts.uncompiled) - _NAMED
    names = ", ".join(facts.uncompiled[:_NAMED]) + (f" and {more} more" if more > 0 else "")
    return Finding(
        id="no-bytecode",
        summary=f"The install is read-only and has no bytecode for {names}, so every process compiles what"
        " it imports.",
        fix='unset PYTHONDONTWRITEBYTECODE; export PYTHONPYCACHEPREFIX="$HOME/.cache/bytecode"'
        "  # or run `python -m compileall` when installing",
    )
