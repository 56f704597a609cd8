"""envlag's end of a link to another host. It holds one temporary folder, which goes when the link does.

Each message is a line with a word and a length, and then so many bytes. It imports nothing of envlag's,
since it arrives as text before any file does.
"""

from __future__ import annotations

import json
import os
import platform
import shutil
import signal
import subprocess
import sys
import tarfile
import tempfile
import threading
from contextlib import suppress
from typing import Any

GREETING = b"envlag is listening\n"
CHUNK = 1 << 20


class _End:
    def __init__(self, home: str) -> None:
        self._home, self._lock = home, threading.Lock()
        self._child: subprocess.Popen[bytes] | None = None
        self._archive = tempfile.TemporaryFile(dir=home)  # noqa: SIM115

    def say(self, word: str, body: bytes = b"") -> None:
        with self._lock:
            sys.stdout.buffer.write(b"%s %d\n%s" % (word.encode(), len(body), body))
            sys.stdout.buffer.flush()

    def serve(self) -> None:
        trouble = ""
        for line in sys.stdin.buffer:
            word, size = line.decode().split()
            body = sys.stdin.buffer.read(int(size))
            try:
                getattr(self, word)(body)
            except (OSError, tarfile.TarError) as error:
                trouble = trouble or str(error)
            if word in ("unpack", "fetch", "remove"):
                self.say("done", trouble.encode(errors="replace"))
                trouble = ""

    def data(self, body: bytes) -> None:
        self._archive.write(body)

    def unpack(self, name: bytes) -> None:
        with self._archive as file:
            self._archive = tempfile.TemporaryFile(dir=self._home)  # noqa: SIM115
            file.seek(0)
            os.makedirs(self._path(name), exist_ok=True)
            with tarfile.open(fileobj=file) as archive:
                archive.extraction_filter = lambda member, path: member  # it is the user's own
                archive.extractall(self._path(name))

    def fetch(self, name: bytes) -> None:
        for entry in os.scandir(self._path(name)):
            if entry.is_file(follow_symlinks=False):
                self.say("file", os.fsencode(entry.name))
                with open(entry.path, "rb") as file:
                    for chunk in iter(lambda: file.read(CHUNK), b""):
                        self.say("data", chunk)

    def start(self, body: bytes) -> None:
        job: Any = dict(
            json.loads(body), stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
        )
        try:
            self._child = subprocess.Popen(bufsize=0, start_new_session=True, **job)
        except OSError as error:
            self.say("output", f"{job['args'][0]}: {error.strerror}".encode(errors="replace"))
            self.say("exit")
        else:
            threading.Thread(target=self._relay, args=(self._child,), daemon=True).start()

    def _relay(self, child: Any) -> None:
        with suppress(OSError):
            for chunk in iter(lambda: child.stdout.read(CHUNK), b""):
                self.say("output", chunk)
            child.wait()
            self.say("exit")

    def input(self, body: bytes) -> None:
        with suppress(OSError, ValueError):
            if self._child and self._child.stdin:
                self._child.stdin.write(body)

    def stop(self, body: bytes = b"") -> None:
        """A guest whose input closes ends all that it has started."""
        if self._child and self._child.stdin:
            self._child.stdin.close()
            try:
                self._child.wait(15)
            except subprocess.TimeoutExpired:
                os.killpg(self._child.pid, signal.SIGKILL)

    def remove(self, name: bytes = b"") -> None:
        for parent, folders, _ in os.walk(self._path(name)):  # a script may leave some that are read-only
            for folder in (os.path.join(parent, each) for each in folders):
                with suppress(OSError):
                    if not os.path.islink(folder):
                        os.chmod(folder, 0o700)
        shutil.rmtree(self._path(name), ignore_errors=True)

    def _path(self, name: bytes) -> str:
        return os.path.join(self._home, os.fsdecode(name))


def main() -> None:
    for number in (signal.SIGHUP, signal.SIGTERM):
        signal.signal(number, lambda number, frame: sys.exit(1))
    # A short name, since Ray puts sockets under it and their paths may not pass 107 bytes.
    home = os.path.realpath(tempfile.mkdtemp(prefix="el"))
    end = _End(home)
    try:
        shm = os.statvfs("/dev/shm") if os.path.isdir("/dev/shm") else None
        facts = {
            "home": home,
            "python": sys.executable,
            "system": platform.system(),
            "machine": platform.machine(),
            "variables": dict(os.environ),
            "shm": shm.f_blocks * shm.f_frsize if shm else 0,
        }
        sys.stdout.buffer.write(b"\n" + GREETING)
        end.say("facts", json.dumps(facts).encode())
        end.serve()
    finally:
        for number in (signal.SIGHUP, signal.SIGTERM):
            signal.signal(number, signal.SIG_IGN)
        end.stop()
        end.remove()
