"""The connection to an engine that speaks Docker's API, and its images."""

import http.client
import io
import os
import platform
import tarfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import docker
import requests
import urllib3
from docker.credentials import StoreError
from docker.errors import APIError, DockerException, NotFound, StreamParseError

from envlag.model.errors import BadInput, BaseMissing, BuildFailed, EngineLost
from envlag.runtimes.outcomes import log_tail
from envlag.store import bundled, room

REPOSITORY = "envlag"
LABEL = "envlag"
_CONTROLS = {"cpu": "CpuCfsQuota", "cpuset": "CPUSet", "memory": "MemoryLimit"}
_CHUNK = 1024**2
_PATIENCE = 3600  # some calls are silent until a layer of several GB is stored
# The SDK reads a streamed reply beneath requests, so the lower layers' errors come through too.
_CUT_OFF = (
    DockerException,
    requests.RequestException,
    urllib3.exceptions.HTTPError,
    http.client.HTTPException,
    ConnectionError,
    StreamParseError,
)


class Engine:
    def __init__(self, address: str | None = None) -> None:
        """By default the one that the `docker` command uses. Raises EngineLost where none answers."""
        if not address and os.environ.get("DOCKER_HOST", "").startswith("ssh://"):
            raise _remote()
        try:
            self.api: Any = (
                docker.DockerClient(address, timeout=15) if address else docker.from_env(timeout=15)
            ).api
            self.info: dict[str, Any] = self.api.info()
        except (DockerException, requests.RequestException, OSError) as error:
            if "ssh://" in str(error):  # a context's address
                raise _remote() from error
            cause = "permission was denied" if "Permission" in str(error) else "none is running"
            raise EngineLost(
                f"No {'Podman' if address else 'Docker'} engine answers: {cause}.",
                "Start one, or pass `--runtime local`.",
            ) from error
        self.is_podman = "BuildahVersion" in self.info
        """It may also answer at Docker's socket."""
        self.title = "Podman" if self.is_podman else "Docker"
        self.name = f"the {self.title} engine"
        self.is_here = self.info.get("KernelVersion") == platform.release()
        """Otherwise it is in a virtual machine, with cores and memory of its own."""
        if not self.is_here and urlsplit(self.api.base_url).hostname not in ("localhost", "127.0.0.1", "::1"):
            raise _remote()
        self.is_rootless = self.has("rootless") or bool(self.info.get("Rootless"))
        self.api.timeout = _PATIENCE
        # Our builds pull nothing, and the SDK would run every credential helper and send all passwords along.
        self.api._set_auth_headers = lambda headers: None  # type: ignore[attr-defined]

    def has(self, option: str) -> bool:
        """Such as `selinux` or `userns`."""
        return any(f"name={option}" in each.split(",") for each in self.info.get("SecurityOptions") or ())

    @cached_property
    def controls(self) -> frozenset[str]:
        """The control groups with which it can limit a container."""
        if self.is_podman:  # in Docker's terms it claims the host's, even those that a user may not set
            with self.talking():
                own = self.api.get(f"{self.api.base_url}/v3.0.0/libpod/info", timeout=_PATIENCE).json()
            return frozenset(own.get("host", {}).get("cgroupControllers") or ())
        if self.info.get("CgroupDriver") == "none":
            return frozenset()
        return frozenset(name for name, key in _CONTROLS.items() if self.info.get(key) is not False)

    @contextmanager
    def talking(self) -> Iterator[None]:
        try:
            yield
        except APIError as error:
            self.check_room(str(error.explanation))
            raise BuildFailed(f"{self.title} refused: {error.explanation}") from error
        except _CUT_OFF as error:
            if isinstance(error.__cause__, StoreError):
                raise BuildFailed(f"Docker's credential helper failed: {error.__cause__}") from error
            raise EngineLost(f"The {self.title} engine stopped answering.", "Start it again.") from error

    def image(self, tag: str) -> dict[str, Any] | None:
        with self.talking():
            try:
                return dict(self.api.inspect_image(tag))
            except NotFound:
                return None
            except APIError as error:
                if error.is_client_error():
                    raise BadInput(f"`{tag}` is not an image's name: {error.explanation}") from error
                raise

    def pull(self, tag: str) -> None:
        try:
            with self.talking():
                self.raise_errors(self.api.pull(tag, stream=True, decode=True))
        except BuildFailed as error:
            raise BaseMissing(
                f"The base {tag} is not on this engine, and cannot be pulled. {error.what}",
                "Load it yourself, or leave out `base` to use one that needs no registry.",
            ) from error

    def build(
        self,
        dockerfile: str,
        tag: str,
        files: Mapping[str, Path | bytes],
        parent: str = "",
        online: Mapping[str, str] | None = None,
    ) -> None:
        """Builds one of the bundled Dockerfiles. `parent` must exist, or Docker would try to pull it.

        `online` are the arguments of one that needs the network.
        """
        context = {"Dockerfile": bundled.IMAGES / dockerfile, **files}
        with self.talking():
            self.raise_errors(
                self.api.build(
                    fileobj=tar_stream(context),
                    custom_context=True,
                    tag=tag,
                    buildargs={"PARENT": parent, **(online or {})} if parent else {},
                    network_mode="host" if online else "none",
                    use_config_proxy=False,
                    rm=True,
                    forcerm=True,
                    decode=True,
                )
            )

    def remove(self, tag: str) -> bool:
        """False where something still uses it."""
        with self.talking():
            try:
                self.api.remove_image(tag)
            except APIError as error:
                return isinstance(error, NotFound)
        return True

    def own_tags(self) -> list[str]:
        """Newest first. A user's image that starts from ours inherits the label, but not the name."""
        with self.talking():
            found = self.api.images(name=REPOSITORY, filters={"label": LABEL})
        found.sort(key=lambda image: -image["Created"])
        # Podman puts a registry's name before ours, and finds the image without it.
        tags = (
            tag.rpartition("/")[2] if self.is_podman else tag
            for each in found
            for tag in each["RepoTags"] or ()
        )
        return [tag for tag in tags if tag.startswith(f"{REPOSITORY}:")]

    def check_room(self, said: str) -> None:
        room.check_said(said, self.name)

    def raise_errors(self, messages: Iterable[dict[str, Any]]) -> None:
        """A failed step is reported inside a reply whose status says that all is well."""
        output = ""
        for message in messages:
            output += message.get("stream", "")
            if error := message.get("errorDetail", {}).get("message") or message.get("error"):
                self.check_room(error)
                raise BuildFailed(f"{self.title} failed: {error}{log_tail(output)}")


def _remote() -> EngineLost:
    return EngineLost(
        "The Docker engine is on another host, where your scripts cannot be mounted.",
        "Unset DOCKER_HOST, choose a local `docker context`, or run envlag on that host.",
    )


def tar_stream(files: Mapping[str, Path | bytes]) -> Iterator[bytes]:
    """An archive that is never whole in memory or on disk."""
    for name, content in files.items():
        entry = tarfile.TarInfo(name)
        entry.size = len(content) if isinstance(content, bytes) else content.stat().st_size
        yield entry.tobuf()
        with io.BytesIO(content) if isinstance(content, bytes) else content.open("rb") as file:
            while chunk := file.read(_CHUNK):
                yield chunk
        if padding := -entry.size % tarfile.BLOCKSIZE:
            yield bytes(padding)
    yield bytes(2 * tarfile.BLOCKSIZE)
