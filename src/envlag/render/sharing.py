"""Reports get attached to bug reports, so paths are shortened and secrets masked before any is rendered."""

import re
from collections.abc import Collection

from envlag.model.night import Night
from envlag.model.secrets import mask_shapes
from envlag.render.redaction import printable, shorten_paths

__all__ = ["printable", "shareable_night", "shared"]


def shared(text: str) -> str:
    """For what may be passed on: no path of the host, no secret and no terminal's codes."""
    return _without_paths(mask_shapes(_plain(text)))


def _plain(text: str) -> str:
    return (
        re.sub(r"\r\n?", "\n", re.sub(r"\x1b\[[0-9;?]*[A-Za-z]", "", text))
        if "\r" in text or "\x1b" in text
        else text
    )


def _without_paths(text: str) -> str:
    return shorten_paths(text.replace("file:///", "/")) if "/" in text else text


def shareable_night(night: Night, *, keep_names: bool = False) -> Night:
    """`keep_names` is for the state, where a name ties one night to the next."""
    kept = ("runs", "unit", "folder", *(("matrix", "cell", "scenario", "host") if keep_names else ()))
    return Night.model_validate(_shared_throughout(night.model_dump(), kept))


def _shared_throughout(value: object, kept: Collection[str]) -> object:
    if isinstance(value, dict):
        return {key: each if key in kept else _shared_throughout(each, kept) for key, each in value.items()}
    if isinstance(value, tuple):
        return tuple(_shared_throughout(each, kept) for each in value)
    return shared(value) if isinstance(value, str) else value
