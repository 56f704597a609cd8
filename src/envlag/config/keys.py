"""The base of every file's model, and the one translation from its errors to `FILE:LINE: what` and a fix."""

import re
from collections.abc import Callable, Collection
from typing import Annotated, Any, ClassVar, Self, TypeVar

from pydantic import BeforeValidator, GetPydanticSchema, PrivateAttr, ValidationError, model_validator
from pydantic_core import ErrorDetails, core_schema

from envlag.model.errors import BadInput
from envlag.model.frozen import Frozen
from envlag.text.nodes import YamlNode, shown, suggest

Value = TypeVar("Value")


class WrongValue(ValueError):
    """What is wrong with a value, worded to follow "`KEY` is `VALUE`, ", and then the fix."""

    def at(self, node: YamlNode) -> BadInput:
        what, fix = self.args
        return node.error(f"{node.label} is {shown(node.verbatim().strip())}, {what}", fix)


def from_node(read: Callable[[YamlNode], object], *, is_scalar: bool = False) -> GetPydanticSchema:
    """Annotates a field whose value `read` makes of its node."""
    return GetPydanticSchema(
        lambda *_: core_schema.no_info_plain_validator_function(read),
        lambda *_: {"type": ["string", "number", "boolean", "null"]} if is_scalar else {},
    )


def from_text(parse: Callable[[str], object]) -> GetPydanticSchema:
    """Annotates a field whose value `parse` makes of the text typed. It may raise WrongValue."""
    return from_node(lambda node: parse(node.text()), is_scalar=True)


def read_value(parse: Callable[[str], Value], node: YamlNode) -> Value:
    """For a value outside any model, such as a flag's."""
    try:
        return parse(node.text())
    except WrongValue as wrong:
        raise wrong.at(node) from None


Unread = Annotated[YamlNode, from_node(lambda node: node)]
"""For a value whose meaning depends on other keys."""
Many = Annotated[tuple[Value, ...], BeforeValidator(YamlNode.filled)]
ByName = Annotated[dict[str, Value], BeforeValidator(lambda node: node.mapping())]


class FileKeys(Frozen):
    """One mapping of a file, validated from its node. A key left blank counts as absent.

    The description of a required field completes "Add `KEY:` with ...".
    """

    owner: ClassVar[str]
    """What the keys belong to, in messages."""
    example: ClassVar[str]
    blanks: ClassVar[tuple[object, ...]] = ("", ())
    """The values that count as blank, besides null."""
    _node: YamlNode = PrivateAttr()

    @classmethod
    def names(cls) -> list[str]:
        return [field.alias or name for name, field in cls.model_fields.items()]

    @classmethod
    def unknown(cls, key: str, node: YamlNode) -> BadInput:
        return unknown_key(key, node, cls.names(), cls.owner)

    def at(self, key: str = "") -> YamlNode:
        """Where `key` was typed, or else this mapping."""
        return self._node.mapping().get(key, self._node)

    @property
    def given(self) -> dict[str, Any]:
        return {name: value for name, value in self if name in self.model_fields_set}

    @model_validator(mode="wrap")
    @classmethod
    def _located(cls, node: YamlNode, validate: Callable[[Any], Self]) -> Self:
        entries, names = node.mapping(cls.example, cls.owner), cls.names()
        blank = {
            key for key, each in entries.items() if each.is_null or each.value in cls.blanks
        }.intersection(names)
        try:
            keys = validate({key: each for key, each in entries.items() if key not in blank})
        except ValidationError as error:
            # A misspelt key is also why the real one is missing, so it goes first.
            first = min(error.errors(), key=lambda each: each["loc"][0] in names)
            raise cls._explained(first, node) from None
        keys._node = node
        return keys

    @classmethod
    def _explained(cls, error: ErrorDetails, node: YamlNode) -> BadInput:
        key, cause = str(error["loc"][0]), error.get("ctx", {}).get("error")
        if isinstance(cause, WrongValue):
            return cause.at(error["input"])
        if key not in cls.names():
            return cls.unknown(key, error["input"])
        if error["type"] == "missing" and len(error["loc"]) == 1:
            return node.error(
                f"`{key}` is missing", f"Add `{key}:` with {cls.model_fields[key].description}."
            )
        where = shown(".".join(map(str, error["loc"])))
        return node.mapping()[key].error(
            f"{where} cannot be read: {error['msg']}", f"Correct or remove `{key}`."
        )


def unknown_key(key: str, node: YamlNode, known: Collection[str], owner: str, fix: str = "") -> BadInput:
    if node.is_null and re.search("[:=]", key):
        fix = "Write `key: value`, with a space after the colon."
    return node.key_error(f"{shown(key)} is not a key of {owner}", fix or suggest(key, known, "keys"))


def known_name(node: YamlNode, known: Collection[str], plural: str) -> str:
    if (name := node.text()) not in known:
        raise node.error(f"{node.label} names {shown(name)}, which is unknown", suggest(name, known, plural))
    return name
