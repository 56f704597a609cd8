"""The driver's end of the relay: connecting, messages, and stopping. It never starts a cluster."""

import inspect
import os
import pickle
import re
import socket
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from importlib.util import find_spec
from multiprocessing.connection import Connection

from envlag.measure.cluster import identity
from envlag.measure.cluster.messages import Ask, Begin, Offer, Raised, Returned, Said
from envlag.model.errors import BadInput
from envlag.model.progress import Progress

_KNOCKING, _CONNECTING, _STOPPING = 10, 90, 70
_JOIN = "Run envlag on a machine that has joined the cluster with `ray start`, with the cluster's token."
_VARIABLES = {
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",  # under `uv run`, Ray would ship the current project
    "RAY_USAGE_STATS_ENABLED": "0",
}


@dataclass(frozen=True)
class Connected:
    """The node's runner has started."""


@dataclass(frozen=True)
class Gone:
    reason: str


Event = Connected | Offer | Said | Returned | Raised | Gone


class RayLink:
    def __init__(self, line: Connection, names: dict[str, str]) -> None:
        self._line = line
        self.names = names
        """Id -> name, of the nodes that are not gone."""
        self.has_ended = False
        """Then all that is left to hear is that each node is gone."""

    def tell(self, node: str, order: Ask | Begin) -> None:
        with suppress(OSError):  # `hear` says so
            self._line.send((node, pickle.dumps(order)))

    def hear(self) -> tuple[str, Event]:
        """Waits. Every node's last event is `Gone`."""
        try:
            kind, node, content = self._line.recv()
        except (EOFError, OSError):
            self.has_ended = True
            kind, node, content = "gone", next(iter(self.names)), "The connection to the cluster ended."
        if kind == "gone":
            del self.names[node]
            return node, Gone(content)
        return node, Connected() if kind == "ready" else pickle.loads(content)


@contextmanager
def linked(address: str, progress: Progress) -> Iterator[RayLink]:
    """At the end every runner is stopped, and has cleared up."""
    _check(address)
    ours, theirs = socket.socketpair()
    with ours, Connection(os.dup(ours.fileno())) as line:
        with theirs:
            relay = subprocess.Popen(
                [sys.executable, "-P", "-m", "envlag.measure.cluster.relay", str(theirs.fileno())],
                env=os.environ | _VARIABLES,
                pass_fds=[theirs.fileno()],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                start_new_session=True,
            )
        try:
            line.send((address, inspect.getsource(identity), identity.identity()))
            with progress.step(f"Connecting to the cluster at {address}", quiet=True):
                names = _nodes(line, address)
            try:
                yield RayLink(line, names)
            finally:
                with progress.step("Stopping the cluster's runners", quiet=True), suppress(OSError):
                    ours.shutdown(socket.SHUT_WR)
                    ours.settimeout(_STOPPING)
                    while ours.recv(2**16):  # as bytes, since Ctrl-C may have cut a message
                        pass
        finally:
            relay.kill()
            relay.wait()


def _check(address: str) -> None:
    parts = re.fullmatch(r"([\w.-]+|\[[\da-fA-F:]+\]):(\d{1,5})", address, re.ASCII)
    if address != "auto" and not (parts and 0 < int(parts[2]) < 2**16):
        raise BadInput(
            f"`--cluster` cannot be {address!r}.",
            "Give HOST:PORT of a running Ray cluster's head, or `auto` for the one that this machine has"
            " joined. envlag starts no cluster, and does not use Ray Client.",
        )
    # Ray reads this variable in place of `auto`, and takes `local` as an order to start a cluster.
    if address == "auto" and (named := os.environ.get("RAY_ADDRESS", "")) not in ("", "auto"):
        try:
            _check(named)
        except BadInput as error:
            raise BadInput(
                f"`--cluster auto` means RAY_ADDRESS, which is {named!r}. {error.what}", error.fix
            ) from None
    if not find_spec("ray"):
        raise BadInput(
            "`--cluster` needs Ray, which is not installed.",
            "Install the `cluster` extra, or `pip install ray`.",
        )
    if parts:
        try:
            socket.create_connection((parts[1].strip("[]"), int(parts[2])), _KNOCKING).close()
        except (OSError, UnicodeError) as error:
            cause = getattr(error, "strerror", None) or error
            raise BadInput(
                f"No Ray cluster answers at {address}: {cause}.",
                "Give the address that `ray start --head` printed.",
            ) from error


def _nodes(line: Connection, address: str) -> dict[str, str]:
    failure = f"Cannot connect to the Ray cluster at {address}"
    try:
        if not line.poll(_CONNECTING):
            raise BadInput(f"{failure}: Ray had no answer in {_CONNECTING} s.", _JOIN)
        kind, _, content = line.recv()
    except (EOFError, OSError) as error:
        raise BadInput(f"{failure}: Ray ended while it connected.", _JOIN) from error
    if kind == "failed":
        raise BadInput(f"{failure}: {' '.join(content.split())[:600]}", _JOIN)
    return dict(content)
