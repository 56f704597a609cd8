"""YAML as people type it: text in, nodes out."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import yaml

from envlag.model.errors import BadInput
from envlag.text.nodes import YamlNode, shown

MAX_VALUES = 100_000
MAX_CHARACTERS = 4_000_000
MAX_DEPTH = 40

_UNTAGGED = "?"
_STANDARD = "tag:yaml.org,2002:"
_TYPED = {_UNTAGGED, *(_STANDARD + name for name in ("int", "float", "bool", "null"))}
_KNOWN = _TYPED | {_STANDARD + name for name in ("str", "seq", "map", "timestamp")}

_TABBED = re.compile(r"(?m)^ *+\t[ \t]*+(?=[^\s#])")
_BOUND = r" *(?:[<>]=?|[=!~]=|=) *\d[\w.*+!=-]*"
_REQUIREMENT = re.compile(
    rf"(?:[\w-]+::)?[\w./~+-]+(?:\[[\w ,.=*-]*\])?(?:{_BOUND}(?: *,{_BOUND})*)?"
    r"(?: *[;@][^,\[\]{}#\n]*[^,\[\]{}#\s])?(?=\s*[,\]}]|\s+#)"
)


class _TooMany(Exception):
    """Raised as soon as it is known, since composing is slow."""


class _Composer(yaml.SafeLoader):
    values = 0

    def compose_node(self, parent: Any, index: Any) -> Any:
        self.values += 1
        if self.values > MAX_VALUES:
            raise _TooMany
        return super().compose_node(parent, index)

    def fetch_flow_collection_start(self, token_class: Any) -> None:
        # The scanner looks far ahead, at a cost that grows with the square of the open brackets.
        if self.flow_level > MAX_DEPTH:
            raise RecursionError
        super().fetch_flow_collection_start(token_class)

    def resolve(self, kind: Any, value: Any, implicit: Any) -> str:
        # YAML 1.1 would make 3.10 into 3.1, `off` into False and 010 into 8.
        return _UNTAGGED

    def peek(self, index: int = 0) -> str:
        # Tabs and pasted no-break spaces separate like spaces. Inside a value they are kept.
        character: str = self.buffer[self.pointer + index]
        return " " if character in "\t\xa0" else character

    def scan_plain(self) -> Any:
        # Between brackets YAML would cut `numpy>=1.2,<2` in two, and reject `ray[rllib]`.
        whole = _REQUIREMENT.match(self.buffer, self.pointer) if self.flow_level else None
        if not whole or not re.search(r"[,\[]", whole[0]):
            return super().scan_plain()
        start = self.get_mark()
        self.forward(len(whole[0]))
        return yaml.ScalarToken(whole[0], True, start, self.get_mark())


def parse(text: str, label: str, folder: Path) -> YamlNode:
    """The one document in `text`. `label` is the file's name in messages."""
    try:
        return _parse(text, label, folder)
    except BadInput:
        if fence := re.search(r"(?m)^[ \t]*(?:```|~~~)", text):
            raise BadInput(
                f"{label}:{text.count(chr(10), 0, fence.start()) + 1}: the YAML is inside a Markdown fence",
                "Check that you trust what it installs and mounts, then remove the fence and all outside it.",
            ) from None
        if not (tabbed := _TABBED.search(text)):
            raise
        _check_indentation(text, label)
    # A tab counts as one column, which is too few to put a list under `- key:`.
    try:
        return _parse(_TABBED.sub(lambda indent: indent[0].expandtabs(4), text), label, folder)
    except BadInput as error:
        line = text.count("\n", 0, tabbed.start()) + 1
        raise BadInput(error.what, f"{error.fix} Line {line} is indented with a tab: use spaces.") from None


def _parse(text: str, label: str, folder: Path) -> YamlNode:
    _check_indentation(text, label)
    documents = [node for node in _compose(text, label) if node.value != ""]
    if len(documents) > 1:
        raise BadInput(
            f"{label}:{documents[1].start_mark.line + 1}: a second YAML document starts here",
            "Remove the `---` above it, or move it to a file of its own.",
        )
    if not documents:
        return YamlNode({}, folder, label)
    return _Expansion(label, folder).convert(documents[0], 0)


def _check_indentation(text: str, label: str) -> None:
    indents = [(n, re.match(r"[ \t]+(?=[^\s#])", line)) for n, line in enumerate(text.split("\n"), 1)]
    tabbed = [number for number, indent in indents if indent and "\t" in indent[0]]
    if tabbed and any(indent and indent[0][0] == " " for _, indent in indents):
        raise BadInput(
            f"{label}:{tabbed[0]}: the indentation mixes tabs and spaces, so this line's depth is unclear",
            "Indent with spaces only.",
        )


def _compose(text: str, label: str) -> list[yaml.Node]:
    try:
        composer = _Composer(text)
    except yaml.reader.ReaderError as error:
        line = text.count("\n", 0, error.position) + 1
        raise BadInput(
            f"{label}:{line}: control character {text[error.position]!r} is not allowed in YAML",
            "Remove it, and save the file as plain UTF-8 text.",
        ) from None
    try:
        documents = []
        while composer.check_node():
            documents.append(composer.get_node())
        return [document for document in documents if document is not None]
    except yaml.MarkedYAMLError as error:
        raise _explain(error, text, label) from None
    except _TooMany:
        raise BadInput(
            f"{label}:{composer.line + 1}: the file passes the limit of {MAX_VALUES:,} values",
            "Hand large data to the scenario through `mounts`.",
        ) from None
    except RecursionError:
        raise _too_deep(f"{label}:{composer.line + 1}") from None
    except (ValueError, OverflowError):
        raise BadInput(
            f"{label}:{composer.line + 1}: an escape here names no character",
            "Use single quotes, inside which a backslash is only a backslash.",
        ) from None


def _explain(error: yaml.MarkedYAMLError, text: str, label: str) -> BadInput:
    problem, context = error.problem or "", error.context or ""
    mark = error.problem_mark
    fix = "Check the indentation, and put quotes around a value that holds `: ` or starts with a symbol."
    if "escape" in problem:
        fix = "Use single quotes, inside which a backslash is only a backslash."
    elif "quoted scalar" in context:
        mark, problem, fix = error.context_mark, "a quote is never closed", "Add the closing quote."
    elif context in ("while parsing a flow sequence", "while parsing a flow mapping"):
        mark = error.context_mark
        problem = f"in the brackets that open here, {problem}"
        fix = "Close the bracket, put commas between its items, and quote any item that holds , : ? [ or {."
    elif "simple key" in context:
        mark, fix = error.context_mark, "Write `key: value`, with a space after the colon."
    elif "alias" in problem + context:
        fix = "Put quotes around a value that starts with `*`, or define the anchor above with `&`."
    elif "duplicate anchor" in context:
        problem, fix = "an anchor is defined twice", "Give each anchor a name of its own."
    lines = text.rstrip().split("\n")
    line = min(mark.line + 1 if mark else 1, len(lines))
    if "mapping values" in problem:
        # A key without its colon or its space runs on into the next line, which gets the blame.
        above = next((n for n in range(line - 1, 0, -1) if lines[n - 1].split("#")[0].strip()), 0)
        if above and re.match(r"\s*[\w.]+(:\S| *=| +[^\s:#][^:]*$)", lines[above - 1]):
            line, problem = above, "this line is not a `key: value` pair"
            fix = "Write `key: value`, with a space after the colon."
    return BadInput(f"{label}:{line}: not valid YAML: {problem}", fix)


def _too_deep(place: str) -> BadInput:
    return BadInput(
        f"{place}: values are nested more than {MAX_DEPTH} deep",
        "Flatten them, and check that no alias stands inside its own anchor.",
    )


class _Expansion:
    """Follows aliases and merge keys, and stops before a few lines become gigabytes."""

    def __init__(self, label: str, folder: Path) -> None:
        self.label, self.folder = label, folder
        self.values = self.characters = 0

    def convert(self, source: yaml.Node, depth: int, key: str = "") -> YamlNode:
        node = YamlNode("", self.folder, self.label, source.start_mark.line + 1, key=key)
        self.values += 1
        self.characters += len(source.value)
        if depth > MAX_DEPTH:
            raise _too_deep(node.place)
        if self.values > MAX_VALUES or self.characters > MAX_CHARACTERS:
            raise node.error(
                f"with its aliases expanded, the file passes {MAX_VALUES:,} values"
                f" or {MAX_CHARACTERS:,} characters",
                "Use fewer aliases, and hand large data to the scenario through `mounts`.",
            )
        if source.tag not in _KNOWN:
            raise node.error(
                f"{shown(source.tag.replace(_STANDARD, '!!'))} is a YAML tag, which envlag does not read",
                "Remove it, or put quotes around a value that starts with `!`.",
            )
        if isinstance(source, yaml.ScalarNode):
            return self._scalar(source, node)
        if isinstance(source, yaml.SequenceNode):
            return replace(node, value=tuple(self.convert(item, depth + 1, key) for item in source.value))
        return replace(node, value=self._entries(source, depth + 1))

    def _scalar(self, source: yaml.ScalarNode, node: YamlNode) -> YamlNode:
        text: str = source.value
        if re.search("[\0\ud800-\udfff\ufffd]", text):
            raise node.error(f"{text[:60]!r} holds bytes that are not UTF-8 text", "Save the file as UTF-8.")
        if source.style is None:
            text = re.sub("^[\u200b\ufeff]+|[\u200b\ufeff]+$", "", text.strip())
            if re.fullmatch("[\u201c\u201e\u2018].*[\u201c\u201d\u2019]", text):
                raise node.error(f"{shown(text)} is in curly quotes", 'Use straight quotes (").')
        plain = source.tag in _TYPED and (source.style is None or source.tag != _UNTAGGED)
        return replace(node, value=text, plain=plain)

    def _entries(self, source: yaml.Node, depth: int) -> dict[str, YamlNode]:
        own: dict[str, YamlNode] = {}
        merged: dict[str, YamlNode] = {}
        for key_source, value_source in source.value:
            key = self.convert(key_source, depth)
            if not isinstance(key.value, str):
                raise key.error("a key here is a list or a mapping", "Put quotes around a value with braces.")
            value = self.convert(value_source, depth, key.value)
            if key.plain and key.value == "<<":
                for item in value.items():
                    for name, inherited in item.mapping("<<: *anchor").items():
                        merged.setdefault(name, inherited)
            elif key.value in own:
                raise key.error(
                    f"key {shown(key.value)} is repeated; it is also on line {own[key.value].key_line}",
                    "Keep one of them, or join their values.",
                )
            else:
                own[key.value] = replace(value, key_line=key.line)
        return merged | own
