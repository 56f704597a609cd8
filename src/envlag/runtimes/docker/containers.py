"""One container's life. None outlives the block that made it."""

import os
import platform
import re
import signal
import socket
import threading
import time
import uuid
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from typing import Any

import psutil
import requests
from docker.errors import APIError, DockerException, NotFound
from docker.utils.socket import frames_iter

from envlag.guest.course import ABANDONED
from envlag.model.errors import CannotRunHere
from envlag.runtimes.docker.engine import LABEL, Engine
from envlag.runtimes.runtime import GRACE, Exit, Guest, Unstarted

CONTAINER_LABEL = f"{LABEL}.container"
_NO_GPU = "{} could not give it a GPU. Set up NVIDIA's container toolkit, or use `--runtime local`."


@dataclass(frozen=True)
class _Attached:
    """A container's input and output, through the engine's own connection."""

    engine: Engine
    name: str
    stream: Any
    connection: socket.socket
    """Beneath `stream`, which the SDK opens only for reading."""

    def send(self, text: bytes) -> None:
        with suppress(OSError):
            self.connection.sendall(text)

    def output(self) -> Iterator[bytes]:
        with suppress(OSError, ValueError):  # `exit` tells a lost engine from an end
            for _, data in frames_iter(self.stream, tty=False):  # type: ignore[no-untyped-call]
                yield data

    def exit(self) -> Exit:
        with self.engine.talking():
            state = _wait(self.engine, self.name, GRACE)
            if state["Running"] or state["ExitCode"] == ABANDONED:
                raise ConnectionError("the engine dropped the trial's input or output")
            return Exit(out_of_memory=state["OOMKilled"])

    def close(self) -> None:
        with suppress(OSError):
            self.connection.shutdown(socket.SHUT_RDWR)
        self.stream._response.close()


@contextmanager
def attached(
    engine: Engine, image: str, command: Sequence[str], host: dict[str, Any], **options: Any
) -> Iterator[Guest]:
    """`host` and `options` are the SDK's. The container's input closes if envlag is killed."""
    with ExitStack() as stack:
        with engine.talking():
            name = stack.enter_context(_created(engine, image, command, host, stdin_open=True, **options))
            streams = dict.fromkeys(("stdin", "stdout", "stderr", "stream"), 1)
            try:
                stream = engine.api.attach_socket(name, streams)  # here Podman sets up mounts and devices
                attachment = _Attached(engine, name, stream, getattr(stream, "_sock", stream))
                stack.callback(attachment.close)
                engine.api.start(name)
                guest: Guest = attachment
            except APIError as error:
                guest = Unstarted(_refusal(engine, error, host))
        yield guest


def run(
    engine: Engine, image: str, command: Sequence[str], timeout: float, host: dict[str, Any], **options: Any
) -> tuple[bool, str]:
    """Whether it succeeded, and the end of its output."""
    with engine.talking(), _created(engine, image, command, host, **options) as name:
        try:
            engine.api.start(name)
        except APIError as error:
            return False, _refusal(engine, error, host).output
        state = _wait(engine, name, timeout)
        output = engine.api.logs(name, tail=60).decode(errors="replace")
        return not state["ExitCode"] and not state["Running"], output


@contextmanager
def _created(
    engine: Engine, image: str, command: Sequence[str], host: dict[str, Any], **options: Any
) -> Iterator[str]:
    api = engine.api
    # Named beforehand, so that it can be removed even if Ctrl-C comes before Docker's reply.
    name = f"envlag-{uuid.uuid4().hex[:12]}"
    try:
        with _uninterrupted():
            created = api.create_container(
                image,
                name=name,
                entrypoint=command[0],
                command=list(command[1:]),
                labels={CONTAINER_LABEL: f"{platform.node()} {os.getpid()}"},
                healthcheck={"test": ["NONE"]},
                use_config_proxy=False,
                host_config=api.create_host_config(**_fitted(engine, host)),
                **options,
            )
        _refuse_dropped_limits(created.get("Warnings") or [])
        yield name
    finally:
        with engine.talking(), _uninterrupted(), suppress(NotFound):
            try:
                api.remove_container(name, force=True, v=True)
            except APIError:  # Podman 4 gives up if the container ends just as it is killed
                api.remove_container(name, force=True, v=True)


def _fitted(engine: Engine, host: dict[str, Any]) -> dict[str, Any]:
    # Podman reads a mount as a row of CSV that it has not quoted, and a bind as text with colons.
    odd = [m for m in host["mounts"] if engine.is_podman and re.search('[,"\n]', m["Source"] + m["Target"])]
    return host | {
        "mounts": [mount for mount in host["mounts"] if mount not in odd],
        "binds": [f"{m['Source']}:{m['Target']}:{'ro' if m['ReadOnly'] else 'rw'}" for m in odd],
        # Podman's init is a program apart, which may be missing. The guest reaps its own orphans.
        "init": not engine.is_podman,
        "log_config": {"type": "json-file"},
        # Or the mounts could not be used. Relabelling them would change the user's files.
        "security_opt": ["label=disable"] if engine.has("selinux") else None,
        "userns_mode": "host" if engine.has("userns") else None,
    }


def _refusal(engine: Engine, error: APIError, host: dict[str, Any]) -> Exit:
    engine.check_room(said := str(error.explanation))
    is_gpu = "device_requests" in host and re.search("gpu|nvidia", said, re.IGNORECASE)
    return Exit(said, refusal=_NO_GPU.format(engine.title) if is_gpu else "")


def _wait(engine: Engine, name: str, timeout: float) -> Any:
    """Its state once it has ended, or the time is up."""
    end = time.monotonic() + timeout
    try:
        if not engine.is_podman:  # Podman 4 can take minutes to answer this for a container that has ended
            engine.api.wait(name, timeout=timeout)
    except (requests.ConnectionError, requests.Timeout):
        # A time-out and a dropped connection raise the same, and only the first says that it hangs.
        if time.monotonic() < end:
            raise
    while (state := engine.api.inspect_container(name)["State"])["Running"] and time.monotonic() < end:
        time.sleep(0.05)
    return state


def remove_leftovers(engine: Engine) -> int:
    """Of a process that was killed outright."""
    with engine.talking():
        found = engine.api.containers(all=True, filters={"label": CONTAINER_LABEL})
        ours = [container for container in found if _is_orphan(container)]
        for container in ours:
            with suppress(DockerException):
                engine.api.remove_container(container["Id"], force=True, v=True)
    return len(ours)


def _is_orphan(container: dict[str, Any]) -> bool:
    host, _, pid = container["Labels"][CONTAINER_LABEL].rpartition(" ")
    named = any(name.startswith("/envlag-") for name in container["Names"])
    return named and host == platform.node() and pid.isdigit() and not _lives(int(pid))


def _lives(pid: int) -> bool:
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.Error as error:
        return not isinstance(error, psutil.NoSuchProcess)


def _refuse_dropped_limits(warnings: Sequence[str]) -> None:
    for warning in warnings:
        if "discarded" in warning:
            raise CannotRunHere(f"This Docker engine cannot apply the environment's limits: {warning}")


@contextmanager
def _uninterrupted() -> Iterator[None]:
    """Ctrl-C takes effect at the end of the block."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    received: list[int] = []
    numbers = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
    handlers = [signal.signal(number, lambda number, frame: received.append(number)) for number in numbers]
    try:
        yield
    finally:
        for number, handler in zip(numbers, handlers, strict=True):
            signal.signal(number, handler)
        if received:
            signal.raise_signal(received[0])
