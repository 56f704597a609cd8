"""Addresses, and keeping their credentials out of whatever is stored or shown."""

import re
from pathlib import Path
from urllib.parse import unquote, urlsplit

from envlag.model.logins import drop_logins

FIND_LINKS = "#find-links"
"""Ends an address under `indexes` that is a flat page of links."""


def without_secrets(text: str) -> str:
    """Drops passwords, conda tokens and signed queries from every address in a text."""
    return re.sub(r"(://[^\s?]*)\?[^\s`'\")#]*", r"\1", drop_logins(text))


def local_path(address: str) -> Path | None:
    return Path(unquote(urlsplit(address).path)) if address.startswith("file:") else None


def as_address(place: str) -> str:
    return place if "://" in place else Path(place).expanduser().absolute().as_uri()


def file_name(address: str) -> str:
    return unquote(urlsplit(address).path).rpartition("/")[2]
