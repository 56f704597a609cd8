"""One login to another host, through the user's own `ssh`, over which everything travels."""

import json
import os
import shlex
import subprocess
import tarfile
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from envlag.guest.far import CHUNK, GREETING
from envlag.model.errors import BadInput, HostFault
from envlag.runtimes.outcomes import log_tail
from envlag.runtimes.processes import wait
from envlag.store import bundled

# Without these, ssh waits for ever on a link that has gone silent.
_SSH = "ssh -o ServerAliveInterval=10 -o ServerAliveCountMax=4 -o ConnectTimeout=20"
_STARTING = 'p=$1; [ -d "$p" ] && p=$p/bin/python; exec "$p" -I -S -c "$2"'
_SSH_FAILED, _NO_PROGRAM = 255, (126, 127)


class Link:
    def __init__(self, address: str) -> None:
        """Raises BadInput where the login or the far Python fails."""
        parts = urlsplit(address)
        self.host = parts.hostname or ""
        self._login = [
            *["-p", str(parts.port)] * bool(parts.port),
            f"{unquote(parts.username or '')}@{self.host}".lstrip("@"),
        ]
        # A command starts in the home folder.
        self._python = (
            unquote(parts.path).replace("/~/", "./", parts.path.startswith("/~/")).rstrip("/") or "python3"
        )
        program = (bundled.GUEST / "far.py").read_bytes()
        code = f"import sys; exec(sys.stdin.buffer.read({len(program)})); main()"
        command = shlex.join(["sh", "-c", _STARTING, "sh", self._python, code])
        self._errors = tempfile.TemporaryFile()  # noqa: SIM115
        # It stays on the terminal, where it may ask for a password. Ctrl-C ends it, and so the far end.
        self._process = subprocess.Popen(
            ["sh", "-c", f'exec {os.environ.get("ENVLAG_SSH") or _SSH} "$@"', "ssh", *self._login, command],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._errors,
        )
        self._write(program)
        assert self._process.stdout
        if GREETING not in self._process.stdout:  # a login may print all manner of things first
            raise self._refusal()
        self.facts: dict[str, Any] = json.loads(self.hear()[1])

    def _refusal(self) -> BadInput:
        code, said = self._process.wait(), self._said()
        self.close()
        if code == _SSH_FAILED:
            fix = f"Make `ssh {shlex.join(self._login)}` work first. ENVLAG_SSH replaces the command."
            return BadInput(f"Cannot log in to {self.host}.{said}", fix)
        if code in _NO_PROGRAM and self._python not in said:
            return BadInput(f"ssh did not start.{said}", "Install it, or correct ENVLAG_SSH.")
        what = "there is no Python at" if code in _NO_PROGRAM else "envlag cannot run on"
        return BadInput(
            f"On {self.host} {what} {self._python}.{said}",
            "Give the path of Python 3.7 or later there, as in ssh://HOST/~/venv/bin/python.",
        )

    def _said(self) -> str:
        self._errors.seek(0)
        return log_tail(self._errors.read().decode(errors="replace"))

    def lost(self) -> HostFault:
        return HostFault(f"The link to {self.host} was lost.{self._said()}", "Every finished trial is kept.")

    def _write(self, data: bytes) -> None:
        assert self._process.stdin
        with suppress(OSError, ValueError):  # the next answer that is waited for tells
            self._process.stdin.write(data)
            self._process.stdin.flush()

    def say(self, word: str, body: bytes = b"") -> None:
        self._write(b"%s %d\n%s" % (word.encode(), len(body), body))

    def hear(self) -> tuple[str, bytes]:
        assert self._process.stdout
        with suppress(OSError, ValueError):
            word, size = self._process.stdout.readline().decode().split()
            if len(body := self._process.stdout.read(int(size))) == int(size):
                return word, body
        raise self.lost()

    def ask(self, word: str, name: str) -> Iterator[tuple[str, bytes]]:
        """What comes before the far end is done."""
        self.say(word, os.fsencode(name))
        while (heard := self.hear())[0] != "done":
            yield heard
        if heard[1]:
            raise HostFault(f"{self.host}: {heard[1].decode()}", "Make room in its temporary folder.")

    def send(self, name: str, files: Mapping[str, Path]) -> None:
        """Into the far folder `name`. A folder among `files` goes without what it holds."""
        with tempfile.TemporaryFile() as file:
            with tarfile.open(fileobj=file, mode="w:gz", compresslevel=1) as archive:
                for target, source in files.items():
                    archive.add(source, target, recursive=False)
            file.seek(0)
            while chunk := file.read(CHUNK):
                self.say("data", chunk)
        list(self.ask("unpack", name))

    def fetch(self, name: str, folder: Path) -> None:
        """The files of a far folder."""
        file = Path(os.devnull)
        for word, body in self.ask("fetch", name):
            file = folder / Path(os.fsdecode(body)).name if word == "file" else file
            with file.open("wb" if word == "file" else "ab") as opened:
                opened.write(body if word == "data" else b"")

    def close(self, patience: float = 30) -> None:
        """Returns once the far end has cleared up."""
        assert self._process.stdin
        with suppress(OSError):
            self._process.stdin.close()
        if wait(self._process, patience) is None:
            self._process.kill()
