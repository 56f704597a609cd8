"""`show`: how envlag understands an environment, from its text alone."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict

from envlag.config.environments import summarise
from envlag.jobs.answer import Answer
from envlag.jobs.flags import Flags
from envlag.locking.addresses import without_secrets
from envlag.model.environment import Environment
from envlag.model.errors import BadInput
from envlag.model.quantities import format_size
from envlag.render.blocks import Block, Items, Section


class ShowAnswer(Answer):
    python: str | None
    blas: str | None
    cuda: str | None
    packages: dict[str, str | None]
    warnings: list[str]
    forms: list[str]
    as_of: str | None
    conda: list[str]
    pip: list[str]
    channels: list[str]
    indexes: list[str]
    host: dict[str, object]
    _environment: Environment

    def view(self, program: str) -> Sequence[Block]:
        # A table of thousands of rows would take rich longer than reading them did.
        width = max(map(len, self.packages), default=0)
        rows = [f"  {name:{width}}  {version or 'any'}" for name, version in self.packages.items()]
        return [
            Items(["\n".join(rows)] if rows else []),
            Items([f"{key + ':':11}{value}" for key, value in self._facts().items() if value]),
            Section("Warnings", [Items([f"- {each}" for each in self.warnings])]),
        ]

    def _facts(self) -> dict[str, object]:
        environment, paste = self._environment, self._environment.paste
        left_out = {each.name for each in paste.packages if not each.spec} if paste else ()
        facts: dict[str, object] = {
            "Read as": ", ".join(self.forms),
            "Python": self.python or "not known",
            "BLAS": self.blas or "not known",
            "CUDA": self.cuda or "none shown",
            "Builds": environment.cpu_builds and "for the CPU",
            "As of": self.as_of,
            "Packages": f"{len(self.packages)}"
            + (f", of which {len(left_out)} not as listed" if left_out else ""),
            "Channels": ", ".join(self.channels),
            "Indexes": ", ".join(self.indexes),
            "Variables": ", ".join([*environment.env, *environment.pass_env]),
            "Params": ", ".join(environment.params),
            "Base": environment.base,
            "apt": ", ".join(environment.apt),
            "Mounts": "; ".join(f"{source} at {target}" for source, target in environment.mounts.items()),
            "Network": environment.network and "open",
            "Limits": _pairs(environment.limits.model_dump(exclude_defaults=True)),
            "Host": _pairs(self.host),
        }
        if environment.existing:
            facts |= dict.fromkeys(("Python", "BLAS", "CUDA", "Channels"))
            facts["Packages"] = "not read. `capture` and `doctor` look inside"
        return facts


def show(flags: Flags) -> ShowAnswer:
    if not flags.env:
        raise BadInput(
            "`--env` must be given.", "It takes an environment file, or a paste such as `pip freeze`."
        )
    environment = flags.cells().cells[0].environment
    lists = {
        key: [without_secrets(text) for text in getattr(environment, key)]
        for key in ("conda", "pip", "channels", "indexes")
    }
    host = environment.host
    answer = ShowAnswer(
        **asdict(summarise(environment)),
        **lists,
        forms=environment.paste.forms
        if environment.paste
        else [str(environment.existing or "environment file")],
        as_of=environment.as_of and str(environment.as_of),
        host=host.model_dump(mode="json", exclude_defaults=True) if host else {},
    )
    answer._environment = environment
    return answer


def _pairs(fields: Mapping[str, object]) -> str:
    def spelled(key: str, value: object) -> object:
        if key in ("memory", "shm") and isinstance(value, int):
            return format_size(value)
        return ", ".join(value) if isinstance(value, list | tuple) else value

    return "; ".join(f"{key} {spelled(key, value)}" for key, value in fields.items())
