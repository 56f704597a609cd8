"""`./inv schemas`: writes the JSON Schemas beside it, and the generated tables of docs/reference.md.

The loaders read every value as text and forgive its spelling, so the schemas of the YAML files check keys
and shapes, and leave values to envlag.
"""

import ast
import inspect
import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any, get_args, get_origin

from pydantic.json_schema import GenerateJsonSchema

from envlag.cli.flags import ENV
from envlag.cli.tasks import collection
from envlag.config import files
from envlag.config.keys import FileKeys
from envlag.jobs.advise.answer import AdviseAnswer
from envlag.jobs.answer import ComparisonKeys
from envlag.jobs.compare.answer import RunAnswer
from envlag.jobs.doctor.answer import DoctorAnswer
from envlag.jobs.history.answer import HistoryAnswer
from envlag.jobs.nightly.answer import NightAnswer
from envlag.jobs.repro.answer import ClaimKeys, ReproAnswer
from envlag.jobs.show import ShowAnswer
from envlag.jobs.stored_answer import StoredAnswer
from envlag.jobs.why.answer import CauseKeys, HostsKeys, WhyAnswer
from envlag.model.frozen import Frozen
from envlag.model.night import Night
from envlag.model.run import Result

Schema = dict[str, Any]
REFERENCE = Path(__file__).parents[1] / "docs/reference.md"

_TIMING = {"run", "compare", "why", "advise"}
_SCALAR: Schema = {"type": ["string", "number", "boolean", "null"]}
_BLANK: Schema = {"enum": [None, ""]}
_DOTTED = rf"^(env\.[A-Za-z_][A-Za-z0-9_]*|params\..*|limits\.({'|'.join(files.LimitKeys.names())}))$"


def _descriptions(model: type[Frozen]) -> dict[str, str]:
    """The text under each field, by its key."""
    (definition,) = ast.parse(inspect.getsource(model)).body
    return {
        model.model_fields[field.target.id].alias or field.target.id: " ".join(text.value.value.split())
        for field, text in pairwise(definition.body)
        if isinstance(field, ast.AnnAssign) and isinstance(text, ast.Expr)
    }


def _one_or_list(item: Schema) -> Schema:
    return {"anyOf": [item, {"type": "array", "items": {"anyOf": [item, _BLANK]}}, _BLANK]}


class _AsWritten(GenerateJsonSchema):
    """A key may be left blank, and one value may stand for a list."""

    def tuple_schema(self, schema: Any) -> Schema:
        return _one_or_list(self.generate_inner(schema["items_schema"][0]))

    def dict_schema(self, schema: Any) -> Schema:
        return {"anyOf": [super().dict_schema(schema), _BLANK]}

    def nullable_schema(self, schema: Any) -> Schema:
        inner = self.generate_inner(schema["schema"])
        return {"anyOf": [inner, _BLANK]} if "$ref" in inner else inner

    def default_schema(self, schema: Any) -> Schema:
        return self.generate_inner(schema["schema"])

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def _keys(model: type[FileKeys], **own: Schema) -> Schema:
    """`own` is for the keys that the model leaves unread."""
    schema = model.model_json_schema(schema_generator=_AsWritten)
    return _described(model, schema | {"properties": schema["properties"] | own})


def _environment() -> Schema:
    return _keys(files.EnvironmentFile, format=_SCALAR) | {"patternProperties": {_DOTTED: {}}}


def _matrix() -> Schema:
    def settings(*also: str) -> Schema:
        free = {key: {} for key in (*files.EnvironmentFile.names(), "environment", *also)}
        return environment | {
            "title": "Settings",
            "description": "Keys of an environment.",
            "properties": free,
        }

    environment = _environment()
    definitions = environment.pop("$defs")
    schema = _keys(
        files.MatrixFile,
        environment={"anyOf": [environment, _SCALAR]},
        axes={"anyOf": [settings(), _BLANK]},
        include=_one_or_list(settings("name")),
        exclude=_one_or_list(settings()),
        baseline={"anyOf": [settings(), _SCALAR]},
        scenarios=_one_or_list({"anyOf": [_keys(files.ScenarioEntry), _SCALAR]}),
    )
    return schema | {"required": ["scenarios"], "$defs": definitions}


def _written(title: str, schema: Schema) -> Schema:
    return schema | {
        "title": f"{title} file of envlag",
        "properties": schema["properties"] | {"format": _SCALAR},
        "patternProperties": schema.get("patternProperties", {}) | {"^x-": {}},
    }


def _models_in(annotation: Any) -> set[type[Frozen]]:
    """Only those that the type holds: elsewhere, other types have the same names."""
    found: set[type[Frozen]] = set()
    waiting = [annotation]
    while waiting:
        each = waiting.pop()
        if get_origin(each) or not (inspect.isclass(each) and issubclass(each, Frozen)):
            waiting += get_args(each)
        elif each not in found:
            found.add(each)
            waiting += [field.annotation for field in each.model_fields.values()]
    return found


def _stored(model: type[Frozen]) -> Schema:
    return _described(model, model.model_json_schema())


def _described(model: type[Frozen], schema: Schema) -> Schema:
    """With the descriptions of the fields, which the model leaves out to start faster."""
    models = {each.__name__: each for each in _models_in(model)}
    for name, part in {model.__name__: schema, **schema.get("$defs", {})}.items():
        for key, text in _descriptions(models[name]).items() if name in models else ():
            part["properties"][key] = part["properties"][key] | {"description": text}
    return schema


def texts() -> dict[str, str]:
    schemas = {
        "environment": _written("An environment", _environment()),
        "matrix": _written("A matrix", _matrix()),
        "scenario": _written("A scenario", _keys(files.ScenarioFile)),
        "thread": _written("A thread", _keys(files.ThreadFile) | {"required": ["source", "claims"]}),
        "result": _stored(Result),
        "night": _stored(Night),
    }
    draft = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    return {f"{name}.json": json.dumps(draft | schema, indent=1) + "\n" for name, schema in schemas.items()}


def _table(head: tuple[str, ...], rows: Iterable[tuple[str, ...]]) -> str:
    lines = [head, ("---",) * len(head), *rows]
    return "".join("| " + " | ".join(cell.replace("|", r"\|") for cell in line) + " |\n" for line in lines)


def _quoted(names: Iterable[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)


def _tasks() -> str:
    rows = ((f"`{name}`", task.__doc__.partition("\n")[0]) for name, task in collection().tasks.items())
    return _table(("Task", "Does"), rows)


def _flags() -> str:
    """One row for each meaning of a flag."""
    tasks = collection().tasks
    users: dict[tuple[str, str], list[str]] = defaultdict(list)
    for name, task in tasks.items():
        for flag in task.get_arguments():
            text = re.sub(rf"(git:REV, \S+ )?{re.escape(ENV)}", "a [side](#sides)", flag.help)
            users[flag.names[0], text].append(name)

    def named(names: list[str]) -> str:
        if len(names) == len(tasks):
            return "all"
        others = [name for name in names if name not in _TIMING]
        return ", ".join(["timing", *others] if set(names) >= _TIMING else names)

    rows = ((f"`--{flag}`", named(names), text) for (flag, text), names in users.items())
    return _table(("Flag", "Tasks", "Meaning"), sorted(rows, key=lambda row: row[0]))


def _file_keys(model: type[FileKeys], **inner: type[FileKeys]) -> str:
    """`inner` gives the prefix and the model of keys that stand under another. Every key needs a text."""

    def rows(model: type[FileKeys], prefix: str) -> Iterator[tuple[str, str]]:
        fields = model.model_fields.items()
        texts = {field.alias or name: field.description for name, field in fields} | _descriptions(model)
        assert all(texts.values()), f"write a line under each field of {model.__name__}"
        return ((f"`{prefix}{key}`", text) for key, text in texts.items())

    nested = (row for prefix, each in inner.items() for row in rows(each, f"{prefix}."))
    return _table(("Key", "Value"), [*rows(model, ""), *nested])


def _json_keys() -> str:
    shared = StoredAnswer.model_fields.keys()
    models = {
        "`run`, `compare`, `why`, `advise`, `repro`": StoredAnswer,
        "`run` and `compare` also": RunAnswer,
        "a comparison, and the top of `compare`": ComparisonKeys,
        "`why` also": WhyAnswer,
        "a cause": CauseKeys,
        "`split` in `why`": HostsKeys,
        "`advise` also": AdviseAnswer,
        "`repro` also": ReproAnswer,
        "a claim": ClaimKeys,
        "`nightly`": NightAnswer,
        "`history`": HistoryAnswer,
        "`doctor`": DoctorAnswer,
        "`show`": ShowAnswer,
    }
    rows = (
        (what, _quoted(key for key in model.model_fields if not (what.endswith("also") and key in shared)))
        for what, model in models.items()
    )
    return _table(("Of", "Keys"), rows)


def reference() -> str:
    """The page as it is, with each table between its two markers written again."""
    tables = {
        "tasks": _tasks(),
        "flags": _flags(),
        "environment": _file_keys(files.EnvironmentFile, limits=files.LimitKeys),
        "matrix": _file_keys(files.MatrixFile),
        "scenario": _file_keys(files.ScenarioFile, **{"vary.NAME": files.VaryKeys}),
        "thread": _file_keys(files.ThreadFile),
        "claim": _file_keys(files.ClaimEntry),
        "json": _json_keys(),
    }
    page = re.sub(
        r"(?s)(<!-- generated: (\w+) -->\n).*?(<!-- end -->)",
        lambda found: f"{found[1]}\n{tables.pop(found[2])}\n{found[3]}",
        REFERENCE.read_text(encoding="utf-8"),
    )
    assert not tables, f"{REFERENCE.name} has no markers for {', '.join(tables)}"
    return page


if __name__ == "__main__":
    for name, text in texts().items():
        Path(__file__).with_name(name).write_text(text, encoding="utf-8")
    REFERENCE.write_text(reference(), encoding="utf-8")
