"""The body of `show`."""

from dataclasses import asdict

from envlag.cli.terminal import Terminal
from envlag.config.environments import load_environment
from envlag.config.summaries import summarise
from envlag.locking.addresses import without_secrets
from envlag.model.errors import BadInput
from envlag.model.quantities import format_size


def show(screen: Terminal, env: str, trust_paste: bool) -> None:
    if not env:
        raise BadInput(
            "`--env` must be given.", "It takes an environment file, or a paste such as `pip freeze`."
        )
    environment = load_environment(env, trust_paste=trust_paste)
    summary, paste = summarise(environment), environment.paste
    forms = paste.forms if paste else (str(environment.existing or "environment file"),)
    left_out = sorted({each.name for each in paste.packages if not each.spec} if paste else ())
    lists = {
        key: [without_secrets(text) for text in getattr(environment, key)]
        for key in ("conda", "pip", "channels", "indexes")
    }
    host = environment.host.model_dump(exclude_defaults=True) if environment.host else {}
    screen.emit({**asdict(summary), "forms": forms, "as_of": environment.as_of, **lists, "host": host})
    if screen.as_json:
        return
    # A table of thousands of rows would take rich longer than reading them did.
    width = max(map(len, summary.packages), default=0)
    rows = (f"  {name:{width}}  {version or 'any'}" for name, version in summary.packages.items())
    facts = {
        "Read as": ", ".join(forms),
        "Python": summary.python or "not known",
        "BLAS": summary.blas or "not known",
        "CUDA": summary.cuda or "none shown",
        "As of": environment.as_of,
        "Packages": f"{len(summary.packages)}"
        + (f", of which {len(left_out)} not as listed" if left_out else ""),
        "Channels": ", ".join(lists["channels"]),
        "Indexes": ", ".join(lists["indexes"]),
        "Variables": ", ".join(environment.env),
        "Params": ", ".join(environment.params),
        "Base": environment.base,
        "Mounts": "; ".join(f"{source} at {target}" for source, target in environment.mounts.items()),
        "Network": environment.network and "open",
        "Limits": _pairs(environment.limits.model_dump(exclude_defaults=True)),
        "Host": _pairs(host),
    }
    if environment.existing:
        facts |= dict.fromkeys(("Python", "BLAS", "CUDA", "Channels"))
        facts["Packages"] = "not read. `capture` and `doctor` look inside"
    lines = [*rows, "", *(f"{key + ':':11}{value}" for key, value in facts.items() if value)]
    lines += ["", "Warnings:", *(f"- {each}" for each in summary.warnings)] if summary.warnings else []
    screen.line("\n".join(lines).lstrip("\n"))


def _pairs(fields: dict[str, object]) -> str:
    spelled = {key: ", ".join(value) if isinstance(value, tuple) else value for key, value in fields.items()}
    spelled |= {
        key: format_size(size) for key in ("memory", "shm") if isinstance(size := fields.get(key), int)
    }
    return "; ".join(f"{key} {value}" for key, value in spelled.items())
