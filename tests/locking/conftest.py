import os

import pytest

from tests.locking.servers import stocked


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("ENVLAG_CACHE", str(tmp_path / "cache"))


@pytest.fixture
def home(tmp_path, monkeypatch):
    """A user with no settings."""
    for name in os.environ:
        if name.startswith(("PIP_", "UV_", "CONDA", "MAMBA", "XDG_")):
            monkeypatch.delenv(name)
    (tmp_path / "home").mkdir()
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("PIP_CONFIG_FILE", str(tmp_path / "home/pip.conf"))
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    monkeypatch.setenv("UV_HTTP_RETRIES", "0")
    return tmp_path / "home"


@pytest.fixture
def mirror(home):
    """The user's pip.conf and condarc send everything here."""
    server = stocked()
    (home / ".condarc").write_text(f"channel_alias: {server.address}\n")
    (home / "pip.conf").write_text(f"[global]\nindex-url = {server.address}/simple\nfind-links = /missing\n")
    yield server
    server.shutdown()
    server.server_close()
