"""The connection to the Docker engine, and its images."""

import http.client
import io
import tarfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import docker
import requests
import urllib3
from docker.errors import APIError, DockerException, NotFound, StreamParseError

from envlag.model.errors import BadInput, BuildFailed, EngineLost
from envlag.runtimes.outcomes import log_tail
from envlag.store import bundled, room

REPOSITORY = "envlag"
LABEL = "envlag"
ENGINE_NAME = "the Docker engine"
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
    def __init__(self) -> None:
        """Raises EngineLost where none answers."""
        try:
            self.api: Any = docker.from_env(timeout=15).api
            self.info: dict[str, Any] = self.api.info()
        except (DockerException, requests.RequestException, OSError) as error:
            cause = "permission was denied" if "Permission" in str(error) else "none is running"
            raise EngineLost(
                f"No Docker engine answers: {cause}.", "Start one, or pass `--runtime local`."
            ) from error
        self.api.timeout = _PATIENCE

    @contextmanager
    def talking(self) -> Iterator[None]:
        try:
            yield
        except APIError as error:
            check_room(str(error.explanation))
            raise BuildFailed(f"Docker refused: {error.explanation}") from error
        except _CUT_OFF as error:
            raise EngineLost("The Docker engine stopped answering.", "Start it again.") from error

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
                raise_errors(self.api.pull(tag, stream=True, decode=True))
        except BuildFailed as error:
            raise BuildFailed(
                f"The base {tag} is not on this engine, and cannot be pulled. {error.what}",
                "Load it yourself, or leave out `base` to use one that needs no registry.",
            ) from error

    def build(self, dockerfile: str, tag: str, files: Mapping[str, Path | bytes], parent: str = "") -> None:
        """Builds one of the bundled Dockerfiles. `parent` must exist, or Docker would try to pull it."""
        context = {"Dockerfile": bundled.IMAGES / dockerfile, **files}
        with self.talking():
            raise_errors(
                self.api.build(
                    fileobj=tar_stream(context),
                    custom_context=True,
                    tag=tag,
                    buildargs={"PARENT": parent} if parent else {},
                    network_mode="none",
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

    def own_images(self) -> list[dict[str, Any]]:
        """Newest first. A user's image that starts from ours inherits the label, but not the name."""
        with self.talking():
            found = self.api.images(name=REPOSITORY, filters={"label": LABEL})
        return sorted(found, key=lambda image: -image["Created"])


def check_room(said: str) -> None:
    room.check_said(said, ENGINE_NAME)


def raise_errors(messages: Iterable[dict[str, Any]]) -> None:
    """Docker reports a failed step inside a reply whose status says that all is well."""
    output = ""
    for message in messages:
        output += message.get("stream", "")
        if error := message.get("errorDetail", {}).get("message") or message.get("error"):
            check_room(error)
            raise BuildFailed(f"Docker failed: {error}{log_tail(output)}")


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
