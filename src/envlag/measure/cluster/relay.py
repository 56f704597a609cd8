"""All that touches Ray: carries messages, unread, between envlag and a runner on each node.

It is a process of its own because Ray takes over signals and the terminal, waits minutes for an address
that does not answer, and ends its driver when the head is lost. Run as `__main__`, its actor travels by
value, so that a node with no envlag can say so.
"""

import os
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Mapping
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Any

_POLL = 5
_SILENCE = 120
"""Seconds without an answer after which a node is lost, whatever Ray says."""
_CLEARING_UP = 60


def own_variables(worker: Mapping[str, str]) -> dict[str, str]:
    """Without what Ray sets for a worker. Some versions hide the GPUs from one that was assigned none."""
    return {
        name: value
        for name, value in worker.items()
        if not name.startswith("RAY_")
        and name != "OMP_NUM_THREADS"
        and (value or not name.endswith("_VISIBLE_DEVICES"))
    }


class Line:
    """The actor. A text from it says why the node is of no more use."""

    def open(self, question: str, wanted: str) -> str:
        python, variables = [sys.executable, "-P"], own_variables(os.environ)
        asked = subprocess.run([*python, "-c", question], env=variables, capture_output=True, text=True)
        if (found := asked.stdout.strip()) != wanted:
            has = f"envlag {found}" if found else "no envlag"
            return f"Its Python, {sys.executable}, has {has}, and this is envlag {wanted}."
        self._socket, theirs = socket.socketpair()
        self._line = Connection(os.dup(self._socket.fileno()))
        self._log = tempfile.TemporaryFile()  # noqa: SIM115 - it lasts as long as the actor
        with theirs:
            subprocess.run(
                [*python, "-m", "envlag.measure.cluster.runner", str(theirs.fileno())],
                env=variables,
                pass_fds=[theirs.fileno()],
                stdin=subprocess.DEVNULL,
                stdout=self._log,
                stderr=self._log,
                start_new_session=True,
            )
        return ""

    def tell(self, message: bytes) -> None:
        self._line.send_bytes(message)

    def hear(self) -> bytes | str | None:
        try:
            return self._line.recv_bytes() if self._line.poll(_POLL) else None
        except (EOFError, OSError):
            self._log.seek(0)
            last = self._log.read().decode(errors="replace").strip().rpartition("\n")[2]
            return last or "Its envlag was killed."

    def stop(self) -> None:
        self._socket.shutdown(socket.SHUT_WR)


class Relay:
    """Sends (kind, node, content): `nodes` once or `failed`, then `ready`, `heard` and `gone`."""

    def __init__(self, line: Connection) -> None:
        self._line, self._turn = line, threading.Lock()

    def serve(self) -> None:
        import ray
        from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

        address, question, wanted = self._line.recv()
        try:
            ray.init(address=address, log_to_driver=False, configure_logging=False)
            # A node with no CPUs is Ray's way to say that no work belongs there.
            nodes = [node for node in ray.nodes() if node["Alive"] and node["Resources"].get("CPU")]  # type: ignore[no-untyped-call]
        except Exception as error:
            self._send("failed", "", str(error) or type(error).__name__)
            return
        names = {node["NodeID"]: node["NodeManagerHostname"] for node in nodes}
        self._send("nodes", "", names)
        # Ray must neither move nor repeat anything: only the dispatcher knows what may be begun again.
        kind: Any = ray.remote(Line)
        usual = {"num_cpus": 0, "max_restarts": 0, "max_concurrency": 3}
        pinned = {node: NodeAffinitySchedulingStrategy(node, soft=False) for node in names}
        actors = {node: kind.options(scheduling_strategy=pinned[node], **usual).remote() for node in names}
        listeners = [
            threading.Thread(target=self._listen, args=(node, actor, question, wanted), daemon=True)
            for node, actor in actors.items()
        ]
        for listener in listeners:
            listener.start()
        with suppress(EOFError, OSError):
            while True:
                node, message = self._line.recv()
                actors[node].tell.remote(message)
        for actor in actors.values():
            actor.stop.remote()
        deadline = time.monotonic() + _CLEARING_UP
        for listener in listeners:
            listener.join(max(0, deadline - time.monotonic()))

    def _listen(self, node: str, actor: Any, question: str, wanted: str) -> None:
        import ray

        try:
            if not (heard := ray.get(actor.open.remote(question, wanted), timeout=_SILENCE)):
                self._send("ready", node, None)
                while not isinstance(heard := ray.get(actor.hear.remote(), timeout=_SILENCE), str):
                    if heard:
                        self._send("heard", node, heard)
        except ray.exceptions.RayTaskError as error:
            heard = f"envlag could not be started there: {error.cause}"
        except Exception:
            heard = "It stopped answering."
        self._send("gone", node, heard)
        # Should the node come back, its runner must not go on with a job that another has.
        ray.kill(actor)

    def _send(self, kind: str, node: str, content: object) -> None:
        with self._turn, suppress(OSError):
            self._line.send((kind, node, content))


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    Relay(Connection(int(sys.argv[1]))).serve()
    os._exit(0)  # Ray's own shutdown waits for a head that may be gone
