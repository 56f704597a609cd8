"""The `paste` key, with which a file that envlag wrote from a paste stays a stranger's text."""

from pydantic import ValidationError

from envlag.config.nodes import Node
from envlag.model.pasted import Pasted


def read_record(node: Node, label: str) -> Pasted:
    try:
        record = Pasted.model_validate(_plain(node))
    except ValidationError as error:
        first = error.errors()[0]
        raise node.error(
            f"{label} is not as envlag wrote it: {'.'.join(map(str, first['loc']))}: {first['msg']}",
            "Remove the key, if you trust the packages that the file lists.",
        ) from None
    return record.model_copy(update={"trusted": True}) if node.trusts_pastes else record


def _plain(node: Node) -> object:
    if isinstance(node.value, dict):
        return {key: _plain(value) for key, value in node.value.items()}
    return [_plain(item) for item in node.value] if isinstance(node.value, tuple) else node.value
