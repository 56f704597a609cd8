"""Writes the JSON Schemas beside it, from the model's types and the loaders' keys: `./inv schemas`.

The loaders read every value as text and forgive its spelling, so the schemas of the YAML files check keys
and shapes, and leave values to envlag.
"""

import ast
import inspect
import json
from collections.abc import Iterable
from itertools import pairwise
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin

from envlag.config import claims, scenarios
from envlag.config.documents import KEYS
from envlag.model.environment import Environment, Limits
from envlag.model.frozen import Frozen
from envlag.model.matrix import Matrix
from envlag.model.night import Night
from envlag.model.run import Result
from envlag.model.scenario import Scenario
from envlag.model.thread import Claim, Inference, Thread

Schema = dict[str, Any]

_SCALAR = ["string", "number", "boolean", "null"]
_BLANK: Schema = {"enum": [None, ""]}
_FIELDS = {"for": "duration"}
_DOTTED = rf"^(env\.[A-Za-z_][A-Za-z0-9_]*|params\..*|limits\.({'|'.join(Limits.model_fields)}))$"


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


def _shape(annotation: Any) -> Schema:
    origin, parts = get_origin(annotation), [part for part in get_args(annotation) if part is not NoneType]
    if origin in (Union, UnionType):
        return _shape(parts[0])
    if origin is Literal:
        return {"type": _SCALAR, "examples": parts}
    if origin is tuple:
        return _one_or_list({"type": _SCALAR})
    if origin is dict or (inspect.isclass(annotation) and issubclass(annotation, Frozen)):
        return {"anyOf": [{"type": "object"}, _BLANK]}
    return {"type": _SCALAR}


def _mapping(model: type[Frozen], keys: Iterable[str], **own: Schema) -> Schema:
    """`own` is for keys that are written otherwise than they are held."""
    fields, properties = model.model_fields, {}
    for key in keys:
        field = fields.get(_FIELDS.get(key, key))
        properties[key] = own[key] if key in own else _shape(field.annotation) if field else {}
    return {"type": "object", "properties": properties, "additionalProperties": False}


def _environment() -> Schema:
    limits = {"anyOf": [_mapping(Limits, Limits.model_fields), _BLANK]}
    # Packages, variables and mounts may be mappings, lists or text.
    free: dict[str, Schema] = {key: {} for key in ("conda", "pip", "env", "mounts")}
    schema = _mapping(Environment, KEYS["an environment"], existing={"type": _SCALAR}, limits=limits, **free)
    return schema | {"patternProperties": {_DOTTED: {}}}


def _matrix() -> Schema:
    def settings(*also: str) -> Schema:
        keys = [key for key in (*KEYS["an environment"], "environment", *also) if key != "format"]
        return _mapping(Frozen, keys) | {"patternProperties": {_DOTTED: {}}}

    named = {"type": _SCALAR}
    entry = _mapping(Scenario, scenarios._ENTRY_KEYS)
    schema = _mapping(
        Matrix,
        KEYS["a matrix"],
        environment={"anyOf": [_environment(), named]},
        axes={"anyOf": [settings(), _BLANK]},
        include=_one_or_list(settings("name")),
        exclude=_one_or_list(settings()),
        baseline={"anyOf": [settings(), named]},
        scenarios=_one_or_list({"anyOf": [entry, named]}),
    )
    return schema | {"required": ["scenarios"]}


def _thread() -> Schema:
    listed = _one_or_list(_mapping(Claim, claims._KEYS) | {"required": ["id", "says"]})
    explanation = _one_or_list(_mapping(Inference, Inference.model_fields) | {"required": ["says"]})
    roles = dict.fromkeys(("claims", "controls", "remedies"), listed)
    schema = _mapping(Thread, KEYS["a thread"], explanation=explanation, full={}, inputs={}, **roles)
    return schema | {"required": ["source", "claims"]}


def _written(title: str, schema: Schema) -> Schema:
    anchors = schema.get("patternProperties", {}) | {"^x-": {}}
    return {"title": f"{title} file of envlag", **schema, "patternProperties": anchors}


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
        "scenario": _written("A scenario", _mapping(Scenario, KEYS["a scenario"])),
        "thread": _written("A thread", _thread()),
        "result": _stored(Result),
        "night": _stored(Night),
    }
    draft = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    return {f"{name}.json": json.dumps(draft | schema, indent=1) + "\n" for name, schema in schemas.items()}


if __name__ == "__main__":
    for name, text in texts().items():
        Path(__file__).with_name(name).write_text(text, encoding="utf-8")
