"""Conda channels: the names that locks hold, and their addresses under the user's condarc."""

import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import yaml

from envlag.locking.addresses import as_address, without_secrets
from envlag.locking.downloads import Connection
from envlag.model.errors import BadInput


def name_of(channel: str) -> str:
    if "://" not in channel and not channel.startswith("/"):
        return channel
    path = urlsplit(without_secrets(channel)).path.strip("/")
    labelled = re.search(r"[^/]+/label/[^/]+$", path)
    return labelled[0] if labelled else path.rpartition("/")[2] or "channel"


def addresses(channel: str) -> list[str]:
    """Where a channel is, best mirror first, without a trailing slash."""
    if "://" in channel or channel.startswith("/"):
        return [as_address(channel).rstrip("/")]
    settings = _condarc()
    if mirrors := _mapping(settings, "mirrored_channels").get(channel):
        return [as_address(os.path.expandvars(mirror)).rstrip("/") for mirror in mirrors]
    server = _mapping(settings, "custom_channels").get(channel.split("/")[0]) or settings.get("channel_alias")
    if server:
        return [f"{as_address(os.path.expandvars(server)).rstrip('/')}/{channel}"]
    from rattler import Channel

    return [Channel(channel).base_url.rstrip("/")]


def addresses_of_name(name: str, channels: Sequence[str]) -> list[str]:
    """A lock's channel, looked up among an environment's."""
    matching = [channel for channel in channels if name_of(channel) == name] or [name]
    return [address for channel in matching for address in addresses(channel)]


def connection() -> Connection:
    settings = _condarc()
    verify = str(settings.get("ssl_verify", True))
    is_flag = verify.lower() in ("true", "false", "yes", "no", "1", "0", "truststore")
    proxies = _mapping(settings, "proxy_servers")
    return Connection(
        certificate=None if is_flag else os.path.expanduser(verify),
        client_certificate=settings.get("client_ssl_cert"),
        proxies={scheme: str(proxies[scheme]) for scheme in ("http", "https") if proxies.get(scheme)},
        trusted_hosts=("*",) if verify.lower() in ("false", "no", "0") else (),
    )


def _mapping(settings: dict[str, Any], key: str) -> dict[str, Any]:
    value = settings.get(key)
    return value if isinstance(value, dict) else {}


def _condarc() -> dict[str, Any]:
    home = Path.home()
    roots = [os.environ.get(name) for name in ("CONDA_ROOT", "MAMBA_ROOT_PREFIX")]
    config = Path(os.environ.get("XDG_CONFIG_HOME") or home / ".config")
    folders = ["/etc/conda", *roots, config / "conda", home / ".conda", os.environ.get("CONDA_PREFIX")]
    paths = [Path(folder) / name for folder in folders if folder for name in (".condarc", "condarc")]
    paths += [home / ".condarc", home / ".mambarc"]
    paths += [Path(os.environ[name]) for name in ("CONDARC", "MAMBARC") if os.environ.get(name)]
    settings: dict[str, Any] = {}
    for path in filter(os.path.isfile, paths):
        try:
            settings |= dict(yaml.safe_load(path.read_bytes()) or {})
        except (OSError, yaml.YAMLError, TypeError, ValueError):
            raise BadInput(f"{path} cannot be read as conda settings.", "Correct or remove it.") from None
    for key in ("channel_alias", "ssl_verify"):
        if value := os.environ.get(f"CONDA_{key.upper()}"):
            settings[key] = value
    return settings
