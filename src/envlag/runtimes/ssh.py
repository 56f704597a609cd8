"""An interpreter on another host. Nothing is built there: it is sent the guest and the scenario."""

import json
import os
import sys
import threading
import weakref
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from envlag.guest.mirror import is_own_folder
from envlag.guest.probe import shareable
from envlag.locking.platforms import conda_platform
from envlag.model.environment import Environment, Existing, Limits
from envlag.model.errors import BadInput, CannotRunHere, HostFault
from envlag.model.quantities import format_size
from envlag.runtimes.local import LocalRuntime
from envlag.runtimes.profiles import profiler
from envlag.runtimes.runtime import FAR, GRACE, Exit, Guest, Paths, Place, guest_call
from envlag.runtimes.ssh_link import Link
from envlag.store import bundled, cache

_MOST_BYTES = 2 * 1024**3
_PATHS = ("LD_LIBRARY_PATH", "LD_PRELOAD", "PYTHONPATH")


@dataclass
class _FarGuest:
    link: Link
    scratch: Path
    ended: threading.Event = field(default_factory=threading.Event)

    def send(self, text: bytes) -> None:
        self.link.say("input", text)

    def output(self) -> Iterator[bytes]:
        with suppress(HostFault):  # `exit` meets it again
            while (heard := self.link.hear())[0] != "exit":
                yield heard[1]
        self.ended.set()

    def exit(self) -> Exit:
        self.link.fetch(f"{self.scratch.name}/out", self.scratch / "out")
        return Exit()


class SshRuntime(LocalRuntime):
    """It runs one launch at a time, timed by its own host's clock."""

    name = FAR

    def __init__(self, address: str) -> None:
        self._link = link = Link(address)
        self.close = weakref.finalize(self, link.close)
        self.platform = conda_platform(link.facts["system"], link.facts["machine"])
        self.engine_name, self._home = link.host, link.facts["home"]
        self._sent: dict[Path, str] = {}
        login = link.facts["variables"]
        # What its login sets for Python and its libraries is software, and goes where the interpreter goes.
        self._own = shareable(login)[0] | {name: login[name] for name in _PATHS if name in login}
        self._login = {name: value for name, value in login.items() if name not in self._own}
        spy = profiler() if self.platform == LocalRuntime().platform else None
        self._profiler = f"{self._home}/py-spy" if spy else None
        files = _listed(bundled.GUEST, "guest/") | _listed(bundled.ADAPTER, "adapter/")
        link.send("", files | ({"py-spy": spy} if spy else {}))

    @cached_property
    def isolates(self) -> bool:
        command = [self._link.facts["python"], "-I", "-S", "-c", "print('isolated')"]
        with self.scratch() as scratch, self._running(command, {}, scratch, Environment(), []) as guest:
            return b"".join(guest.output()).strip() == b"isolated"

    @property
    def notices(self) -> tuple[str, ...]:
        return (
            ()
            if self.isolates
            else (f"{self._link.host} allows no namespaces, so its trials can reach the network.",)
        )

    def admit(self, environment: Environment) -> None:
        if environment.mounts or environment.limits != Limits(memory=environment.limits.memory):
            raise CannotRunHere(
                "On another host there are no `mounts`, and of the `limits` only `memory`.",
                "Leave them out: a trial there has the files, cores and GPUs that a login has.",
            )

    def open(self, existing: Existing, apt: Sequence[str] = ()) -> Sequence[Place]:
        return [Place("", self._link.facts["python"], None, False, self._own)]

    def paths(self, scratch: Path, source: Path) -> Paths:
        """`source` is sent on first use."""
        if source not in self._sent:
            files = _listed(source)
            size = sum(file.lstat().st_size for file in files.values())
            if size > _MOST_BYTES and not source.is_relative_to(cache.folder("pieces")):
                raise BadInput(
                    f"{source} holds {format_size(size)}, and at most 2 GiB are sent to another host.",
                    "Run from a folder with only the script's own files, and name data by its full path.",
                )
            self._link.send(name := f"sent/{len(self._sent)}", files)
            self._sent[source] = f"{self._home}/{name}"
        here = f"{self._home}/{scratch.name}"
        return Paths(
            self._home,
            f"{self._home}/adapter",
            self._sent[source],
            f"{here}/work",
            f"{here}/out",
            self._profiler,
        )

    def confining(self, environment: Environment) -> Mapping[str, str]:
        return {}

    @contextmanager
    def start(
        self, place: Place, environment: Environment, scratch: Path, source: Path, profile: bool
    ) -> Iterator[Guest]:
        paths, login = self.paths(scratch, source), self._login
        variables = {
            **login,
            **place.variables,
            **{name: value for name, value in environment.env.items() if name == "LD_LIBRARY_PATH"},
            "PATH": f"{os.path.dirname(place.python)}:{login.get('PATH', os.defpath)}",
            "PYTHONUSERBASE": login.get("PYTHONUSERBASE", f"{login.get('HOME')}/.local"),
            "PYTHONPYCACHEPREFIX": f"{self._home}/bytecode",
            "LANG": "C.UTF-8",
        }
        command = [place.python, "-I", "-S", *guest_call(paths.guest, "supervise", paths.out)]
        protected = [paths.source] if self.isolates else None
        with self._running(command, variables, scratch, environment, protected) as guest:
            yield guest

    @contextmanager
    def _running(
        self,
        command: list[str],
        variables: Mapping[str, str],
        scratch: Path,
        environment: Environment,
        protected: list[str] | None,
    ) -> Iterator[Guest]:
        """With `protected` folders, or an empty list of them, it gets namespaces of its own."""
        link, here, guest = self._link, f"{self._home}/{scratch.name}", _FarGuest(self._link, scratch)
        (scratch / "home").mkdir()
        link.send(scratch.name, _listed(scratch))
        if protected is not None:
            settings = {"network": environment.network, "shm": link.facts["shm"], "read_only": protected}
            settings |= {"writable": [], "mounts": {}, "scratch": here}
            isolating = guest_call(self._home, "isolate", json.dumps(settings), *command)
            command = [link.facts["python"], "-I", "-S", *isolating]
            variables = {name: self._own[name] for name in self._own.keys() & {"LD_LIBRARY_PATH"}} | dict(
                variables
            )
        job = {"args": command, "env": {**variables, "HOME": f"{here}/home", "TMPDIR": here}, "cwd": here}
        link.say("start", json.dumps(job).encode())
        try:
            yield guest
        finally:
            link.say("stop")
            if not guest.ended.wait(5 if sys.exception() else GRACE):
                link.close(patience=0)  # its answers could no longer be told from the trial's
        list(link.ask("remove", scratch.name))


def _listed(folder: Path, prefix: str = "") -> dict[str, Path]:
    """Without environments, histories and stored runs, and never the home's hidden files."""
    found, home = {}, Path.home().resolve()
    for parent, folders, names in os.walk(folder):
        if Path(parent).resolve() == home:
            folders[:], names = ([name for name in each if name[0] != "."] for each in (folders, names))
        folders[:] = [
            name for name in folders if is_own_folder(f"{parent}/{name}") or folder.parent.name == "pieces"
        ]
        for path in (Path(parent, name) for name in (*folders, *names)):
            # A link that leaves the folder would lead nowhere there.
            source = (
                path.resolve()
                if path.is_file() and not path.resolve().is_relative_to(folder.resolve())
                else path
            )
            if (source.is_file() or source.is_dir() or source.is_symlink()) and os.access(source, os.R_OK):
                found[f"{prefix}{path.relative_to(folder)}"] = source
    return found
