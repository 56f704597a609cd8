"""Hash-checked downloads into the one cache of package files."""

import functools
import hashlib
import os
import re
import ssl
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar
from urllib.parse import unquote, urlsplit

import requests
import truststore
from requests.adapters import HTTPAdapter
from urllib3.util import Retry

from envlag.locking.addresses import local_path, without_secrets
from envlag.model.errors import BadInput, BuildFailed
from envlag.model.lock import Package
from envlag.store import cache, temporaries

OnBytes = Callable[[int], None]
"""Called with the number of bytes newly downloaded."""
Item = TypeVar("Item")

NETWORK_FIX = "Check the network, and your proxy, mirror and certificate settings. Then try again."
TIMEOUT = (15, 180)
_CHUNK = 1 << 20
_ATTEMPTS = 3
# The OpenSSL of conda's Python has a store of its own, and never looks at these.
_SYSTEM_BUNDLES = (
    "/etc/ssl/certs/ca-certificates.crt",
    "/etc/pki/tls/certs/ca-bundle.crt",
    "/etc/ssl/ca-bundle.pem",
)


@dataclass(frozen=True)
class Connection:
    """The user's settings for reaching a server."""

    certificate: str | None = None
    client_certificate: str | None = None
    proxies: dict[str, str] = field(default_factory=dict, hash=False)
    trusted_hosts: tuple[str, ...] = ()
    """Those whose certificate is not checked. `*` is all."""
    logins: tuple[str, ...] = ()
    """Addresses whose user and password go with every request to the same server."""

    def session(self, address: str) -> requests.Session:
        server = urlsplit(address)
        session = _Session()
        retry = Retry(2, backoff_factor=0.3, status_forcelist=(429, 500, 502, 503, 504))
        for scheme in ("http://", "https://"):
            session.mount(scheme, _Adapter(max_retries=retry))
        session.verify = self.certificate or _certificate_from_variables() or True
        if {"*", server.hostname, f"{server.hostname}:{server.port}"} & set(self.trusted_hosts):
            session.verify = False
        session.cert = self.client_certificate
        session.proxies = dict(self.proxies)
        for login in map(urlsplit, (*self.logins, address)):
            same = (login.scheme, login.hostname, login.port) == (server.scheme, server.hostname, server.port)
            if same and login.username:
                session.auth = (unquote(login.username), unquote(login.password or ""))
        return session

    def variables(self) -> dict[str, str]:
        """The same settings, as uv and rattler read them."""
        variables = {f"{scheme.upper()}_PROXY": proxy for scheme, proxy in self.proxies.items()}
        if certificate := self.certificate or _certificate_from_variables():
            variables["SSL_CERT_DIR" if os.path.isdir(certificate) else "SSL_CERT_FILE"] = certificate
        if self.client_certificate:
            variables["SSL_CLIENT_CERT"] = self.client_certificate
        return variables


class _Adapter(HTTPAdapter):
    """Where no setting names a certificate, it trusts the system's as well as requests' own, as uv does."""

    @functools.cached_property
    def _context(self) -> ssl.SSLContext:
        context = truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        if bundle := next(filter(os.path.isfile, _SYSTEM_BUNDLES), None):
            context.load_verify_locations(bundle)
        return context

    def build_connection_pool_key_attributes(self, request, verify, cert=None):  # type: ignore[no-untyped-def]
        server, pool = super().build_connection_pool_key_attributes(request, verify, cert)
        is_ours = verify is True and server["scheme"] == "https"
        return server, {**pool, "ssl_context": self._context} if is_ours else pool


class _Session(requests.Session):
    def merge_environment_settings(self, url, proxies, stream, verify, cert):  # type: ignore[no-untyped-def]
        # requests would let its variables override the session's own settings.
        return super().merge_environment_settings(url, dict(self.proxies), stream, self.verify, cert)


def _certificate_from_variables() -> str | None:
    paths = (os.environ.get(name) for name in ("REQUESTS_CA_BUNDLE", "SSL_CERT_FILE", "CURL_CA_BUNDLE"))
    return next((path for path in paths if path and os.path.exists(path)), None)


def stored_at(sha256: str, filename: str) -> Path:
    if not re.fullmatch(r"[0-9a-f]{64}", sha256) or not re.fullmatch(r"[^/\\.][^/\\]*", filename):
        raise BadInput(f"The lock has no usable file name and hash for {filename!r}.", "Lock again.")
    return cache.folder("packages") / sha256 / filename


def is_stored(package: Package) -> bool:
    if not package.sha256:
        return False
    path = stored_at(package.sha256, package.filename)
    return path.is_file() and package.size in (0, path.stat().st_size)


def is_sound(package: Package) -> bool:
    """Slower than `is_stored`, and for just before the file is opened: it may have been damaged since."""
    if not is_stored(package):
        return False
    path = stored_at(package.sha256, package.filename)
    status = path.stat()
    return _hash(path, status.st_ino, status.st_mtime_ns) == package.sha256


@functools.cache
def _hash(path: Path, *version: int) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def download(
    address: str, filename: str, sha256: str, connection: Connection, progress: OnBytes = lambda done: None
) -> Path:
    """Stores a file under its hash, which must be `sha256` unless that is empty."""
    shown = without_secrets(address)
    try:
        with temporaries.folder(cache.folder("packages"), ".partial-") as scratch:
            partial = scratch / "file"
            # Without a hash, nothing would show that the parts are of two versions of the file.
            found = _copy(address, partial, connection, progress, resume=bool(sha256))
            if sha256 and found != sha256:
                raise BuildFailed(
                    f"{shown} has the wrong hash: expected sha256 {sha256}, got {found}.",
                    "The file is damaged or was replaced. Try again; if you trust the new file, lock again.",
                )
            path = stored_at(found, filename)
            path.parent.mkdir(exist_ok=True)
            return partial.replace(path)
    except OSError as error:  # requests' errors are among these
        raise BuildFailed(f"Cannot download {shown}: {reason(error)}", NETWORK_FIX) from None


def reason(error: Exception) -> str:
    # urllib3 quotes the path without its host, so a token or a signature in it would not be recognised.
    return without_secrets(re.sub(r" with url: \S+", "", str(error)))


def _copy(address: str, target: Path, connection: Connection, progress: OnBytes, resume: bool) -> str:
    """Goes on for as long as each try gets further than those before it."""
    digest, furthest, tries = hashlib.sha256(), 0, 0
    with target.open("wb") as file:
        while True:
            try:
                with _opened(address, connection, file.tell() if resume else 0) as (is_rest, chunks):
                    if not is_rest:
                        digest = hashlib.sha256()
                        file.truncate(file.seek(0))
                    for chunk in chunks:
                        digest.update(chunk)
                        file.write(chunk)
                        progress(max(file.tell() - furthest, 0))
                        if file.tell() > furthest:
                            furthest, tries = file.tell(), 0
                return digest.hexdigest()
            except (requests.ConnectionError, requests.exceptions.ChunkedEncodingError):
                tries += 1
                # The session already retries whatever fails before the first byte.
                if tries == _ATTEMPTS or not furthest:
                    raise
                time.sleep(tries / 2)


@contextmanager
def _opened(address: str, connection: Connection, start: int) -> Iterator[tuple[bool, Iterator[bytes]]]:
    """Whether the chunks begin at `start`, which a server is free to ignore, and the chunks."""
    if path := local_path(address):
        with path.open("rb") as file:
            yield False, iter(lambda: file.read(_CHUNK), b"")
        return
    headers = {"Accept-Encoding": "identity"} | ({"Range": f"bytes={start}-"} if start else {})
    with (
        connection.session(address) as session,
        session.get(address, stream=True, timeout=TIMEOUT, headers=headers) as response,
    ):
        response.raise_for_status()
        yield response.status_code == 206, response.iter_content(_CHUNK)


class _Abandoned(Exception):
    """Another download failed, or the user pressed Ctrl-C."""


def in_parallel(get: Callable[[Item, OnBytes], object], items: Sequence[Item], progress: OnBytes) -> None:
    """Calls `progress` from one thread at a time, and stops all downloads when one fails."""
    turn, stop = threading.Lock(), threading.Event()

    def report(done: int) -> None:
        if stop.is_set():
            raise _Abandoned
        with turn:
            progress(done)

    pool = ThreadPoolExecutor(6)
    try:
        finished, _ = wait([pool.submit(get, item, report) for item in items], return_when=FIRST_EXCEPTION)
        for future in finished:
            future.result()
    finally:
        stop.set()
        pool.shutdown(wait=False, cancel_futures=True)
