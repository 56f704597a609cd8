"""Which PyPI-style indexes to use, from the environment and the user's pip and uv settings.

Of pip's it reads `index-url`, `extra-index-url`, `find-links`, `no-index`, `cert`, `client-cert`,
`trusted-host` and `proxy`. uv's win over them.
"""

import configparser
import os
import re
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import quote

from envlag.locking.addresses import FIND_LINKS, as_address, local_path
from envlag.locking.downloads import Connection
from envlag.model.errors import BadInput

BEST_MATCH = "unsafe-best-match"
"""uv's name for pip's rule: the best version on any index."""


@dataclass(frozen=True)
class IndexSettings:
    indexes: tuple[str, ...]
    """The default index comes last."""
    find_links: tuple[str, ...]
    strategy: str
    """Empty unless the user chose one."""
    connection: Connection


def read(extra: Sequence[str]) -> IndexSettings:
    """Variables win over files, and uv's over pip's."""
    from pypi_simple import PYPI_SIMPLE_ENDPOINT

    pip, uv = _pip_settings(), _uv_settings()
    listed = uv.get("index", [])
    defaults = [
        *_variable("UV_DEFAULT_INDEX"),
        *_variable("UV_INDEX_URL"),
        *_variable("PIP_INDEX_URL"),
        *(_logged_in(index.get("name"), index["url"]) for index in listed if index.get("default")),
        uv.get("index-url"),
        pip.get("index-url"),
        PYPI_SIMPLE_ENDPOINT,
    ]
    more = [
        *_variable("UV_INDEX"),
        *_variable("UV_EXTRA_INDEX_URL"),
        *(_logged_in(i.get("name"), i["url"]) for i in listed if not (i.get("default") or i.get("explicit"))),
        *uv.get("extra-index-url", []),
        *pip.get("extra-index-url", "").split(),
        next(filter(None, defaults)),
    ]
    if uv.get("no-index") or pip.get("no-index", "").lower() in ("1", "true", "yes", "on"):
        more = []
    pages = [address.removesuffix(FIND_LINKS) for address in extra if address.endswith(FIND_LINKS)]
    extra = [address for address in extra if not address.endswith(FIND_LINKS)]
    indexes = tuple(dict.fromkeys(as_address(index).rstrip("/") for index in (*extra, *more)))
    links = [*pages, *os.environ.get("UV_FIND_LINKS", "").split(","), *uv.get("find-links", [])]
    links = [as_address(link) for link in (*links, *pip.get("find-links", "").split()) if link]
    # pip passes over a missing folder in its settings. One that the environment names must be there.
    links = [link for link in links if link in pages or (path := local_path(link)) is None or path.exists()]
    trusted = (*pip.get("trusted-host", "").split(), *uv.get("allow-insecure-host", []))
    return IndexSettings(
        indexes=indexes,
        find_links=tuple(links),
        strategy=os.environ.get("UV_INDEX_STRATEGY") or uv.get("index-strategy", ""),
        connection=Connection(
            certificate=os.path.expanduser(pip["cert"]) if pip.get("cert") else None,
            client_certificate=pip.get("client-cert") or os.environ.get("SSL_CLIENT_CERT"),
            proxies=dict.fromkeys(("http", "https"), pip["proxy"]) if pip.get("proxy") else {},
            trusted_hosts=(*trusted, *os.environ.get("UV_INSECURE_HOST", "").split()),
            logins=(*indexes, *links),
        ),
    )


def _variable(name: str) -> list[str]:
    """Addresses, each of which uv lets be written `NAME=ADDRESS`."""
    matches = (re.fullmatch(r"(?:([\w.-]+)=)?(.*)", item) for item in os.environ.get(name, "").split())
    return [_logged_in(match[1], match[2]) for match in matches if match]


def _logged_in(name: str | None, address: str) -> str:
    stem = "UV_INDEX_" + re.sub(r"\W", "_", name or "").upper()
    user, password = (quote(os.environ.get(f"{stem}_{key}", ""), safe="") for key in ("USERNAME", "PASSWORD"))
    return address.replace("://", f"://{user}:{password}@", 1) if user and "@" not in address else address


def _user_folder() -> Path:
    return Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")


def _pip_settings() -> dict[str, str]:
    home, chosen = Path.home(), os.environ.get("PIP_CONFIG_FILE")
    folders = [Path("/etc/xdg/pip"), Path("/etc"), home / ".pip", home / "Library/Application Support/pip"]
    paths = [folder / "pip.conf" for folder in (*folders, _user_folder() / "pip")]
    paths = [] if chosen == os.devnull else [*paths, *([Path(chosen)] if chosen else [])]
    parser = configparser.RawConfigParser(strict=False)
    for path in paths:
        try:
            parser.read(path, encoding="utf-8")
        except (configparser.Error, UnicodeError):
            raise BadInput(f"{path} cannot be read as pip settings.", "Correct or remove it.") from None
    pairs = [pair for part in ("global", "install") if part in parser for pair in parser.items(part)]
    pairs += [(name[4:], value) for name, value in os.environ.items() if name.startswith("PIP_") and value]
    return {key.lower().replace("_", "-"): value for key, value in pairs}


def _uv_settings() -> dict[str, Any]:
    paths = [Path("/etc/uv/uv.toml"), _user_folder() / "uv/uv.toml"]
    if chosen := os.environ.get("UV_CONFIG_FILE"):
        paths = [Path(chosen)]
    elif os.environ.get("UV_NO_CONFIG", "").lower() in ("1", "true"):
        paths = []
    settings: dict[str, Any] = {}
    for path in filter(os.path.isfile, paths):
        try:
            found = tomllib.loads(path.read_text("utf-8"))
        except (OSError, ValueError):
            raise BadInput(f"{path} cannot be read as uv settings.", "Correct or remove it.") from None
        settings |= found | found.get("pip", {})
    return settings
