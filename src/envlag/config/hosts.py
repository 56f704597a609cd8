"""The `host:` key of a capture."""

from typing import Any

from envlag.config import values
from envlag.config.nodes import Node, check_key
from envlag.model.captured import CapturedHost


def read_host(node: Node, label: str) -> CapturedHost:
    fields: dict[str, Any] = {}
    for key, value in node.mapping(label, "host: {cores: 8}").items():
        check_key(key, value, CapturedHost.model_fields, label)
        if not value.is_null:
            fields[key] = _read(key, value, f"`host.{key}`")
    return CapturedHost(**fields)


def _read(key: str, node: Node, label: str) -> object:
    if key in ("features", "gpus", "left_out"):
        return tuple(item.text(label) for item in node.filled())
    if key in ("memory", "shm"):
        return values.read_size(node, label)
    if key == "cores":
        return values.read_count(node, label)
    return values.read_boolean(node, label) if key == "emulated" else node.text(label)
