"""A socket in front of the Docker engine, which a test can take away. The engine itself never notices."""

import os
import re
import socket
import threading
from contextlib import suppress

ENGINE = os.environ.get("DOCKER_HOST") or "unix:///var/run/docker.sock"


class Proxy:
    def __init__(self, path):
        self.address, self._path = f"unix://{path}", path
        self._sockets, self._trap = [], None
        self.start()

    def start(self):
        listener = socket.socket(socket.AF_UNIX)
        listener.bind(str(self._path))
        listener.listen()
        self._sockets.append(listener)
        threading.Thread(target=self._accept, args=(listener,), daemon=True).start()

    def stop(self):
        self._path.unlink(missing_ok=True)
        self.drop_connections()

    def drop_connections(self):
        """The engine is back at once, unless this is part of `stop`."""
        back = self._path.exists()
        for each in self._sockets[back:]:
            with suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)
            each.close()
        del self._sockets[back:]

    def at(self, request, action, *, in_reply=False):
        """Acts once, in place of the next request that matches, or just after its reply's headers."""
        self._trap = re.compile(request.encode()), action, in_reply

    def _accept(self, listener):
        with suppress(OSError):
            while True:
                client, engine = listener.accept()[0], socket.socket(socket.AF_UNIX)
                engine.connect(ENGINE.removeprefix("unix://"))
                self._sockets += [client, engine]
                due = []
                for relay in (self._requests, self._replies):
                    threading.Thread(target=relay, args=(client, engine, due), daemon=True).start()

    def _requests(self, client, engine, due):
        with suppress(OSError):
            while data := client.recv(1 << 20):
                if self._trap and self._trap[0].match(data):
                    (_, action, in_reply), self._trap = self._trap, None
                    if not in_reply:
                        action()
                        break
                    due.append(action)
                engine.sendall(data)
            engine.shutdown(socket.SHUT_RDWR)

    def _replies(self, client, engine, due):
        with suppress(OSError):
            while data := engine.recv(1 << 20):
                if due:
                    client.sendall(b"".join(data.partition(b"\r\n\r\n")[:2]))
                    due.pop()()
                    break
                client.sendall(data)
            client.shutdown(socket.SHUT_RDWR)
