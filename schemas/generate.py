"""Writes the JSON Schemas beside it, from the models of the files and of what is stored: `./inv schemas`.

The loaders read every value as text and forgive its spelling, so the schemas of the YAML files check keys
and shapes, and leave values to envlag.
"""

import ast
import inspect
import json
from itertools import pairwise
from pathlib import Path
from typing import Any, get_args, get_origin

from pydantic.json_schema import GenerateJsonSchema

from envlag.config import files
from envlag.config.keys import FileKeys
from envlag.model.frozen import Frozen
from envlag.model.night import Night
from envlag.model.run import Result

Schema = dict[str, Any]

_SCALAR: Schema = {"type": ["string", "number", "boolean", "null"]}
_BLANK: Schema = {"enum": [None, ""]}
_DOTTED = rf"^(env\.[A-Za-z_][A-Za-z0-9_]*|params\..*|limits\.({'|'.join(files.LimitKeys.names())}))$"


def _descriptions(model: type[Frozen]) -> dict[str, str]:
    """The text under each field."""
    (definition,) = ast.parse(inspect.getsource(model)).body
    return {
        field.target.id: " ".join(text.value.value.split())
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
    return schema | {"properties": schema["properties"] | own}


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
    """With the descriptions of the fields, which the model leaves out to start faster."""
    schema = model.model_json_schema()
    models = {each.__name__: each for each in _models_in(model)}
    for name, part in {model.__name__: schema, **schema.get("$defs", {})}.items():
        for key, text in _descriptions(models[name]).items() if name in models else ():
            part["properties"][key]["description"] = text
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


if __name__ == "__main__":
    for name, text in texts().items():
        Path(__file__).with_name(name).write_text(text, encoding="utf-8")
