"""Runs jobs on a node, one at a time, in a process that knows nothing of Ray.

The end of its input is Ctrl-C. So it clears up whether it was told to stop, or the driver or Ray died.
"""

import os
import platform
import signal
import sys
import threading
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from multiprocessing.connection import Connection
from queue import SimpleQueue

from envlag.locking import cuda_builds
from envlag.locking.addresses import without_secrets
from envlag.measure.cluster.messages import Ask, Begin, Need, Offer, Raised, Returned, Said
from envlag.measure.cluster.parcels import Site, unpack
from envlag.model.errors import CannotRunHere, EnvlagError, HostFault
from envlag.model.progress import Advance, Progress
from envlag.runtimes import gpus, hardware
from envlag.runtimes.choice import Runtimes
from envlag.runtimes.contents.workshop import workshop


class _Forwarded(Progress):
    def __init__(self, line: Connection) -> None:
        self._line, self._turn = line, threading.Lock()

    @contextmanager
    def step(self, what: str, size: int | None = None, *, quiet: bool = False) -> Iterator[Advance]:
        if not quiet:
            self.say(f"{what} ...")
        yield lambda done: None

    def say(self, text: str) -> None:
        with self._turn, suppress(OSError):
            self._line.send(Said(text))


def offer(ask: Ask) -> Offer:
    refusals: dict[str, str] = {}
    for job, need in ask.needs.items():
        try:
            _admit(need, ask.own_mounts)
        except EnvlagError as error:
            refusals[job] = error.what
    return Offer(platform.node(), hardware.describe(None).id, refusals)


def _admit(need: Need, own_mounts: frozenset[str]) -> None:
    runtimes = Runtimes(need.runtime, need.environments)
    for environment, lock in zip(need.environments, need.locks, strict=True):
        runtime, existing = runtimes.of(environment), environment.existing
        runtime.admit(environment)
        if existing and existing.kind != "image" and not os.path.exists(existing.name):
            raise CannotRunHere(f"There is no {existing.name}.")
        if existing:
            runtime.open(existing)
        elif lock and lock.platform != runtime.platform:
            raise CannotRunHere(f"Its lock is for {lock.platform}, and this host is {runtime.platform}.")
        elif environment.limits.gpus:
            asked = [environment.cuda] if cuda_builds.is_binding(environment) else []
            for cuda in (*asked, *(cuda_builds.of_lock(lock).values() if lock else ())):
                gpus.check_driver(cuda)
        for source in own_mounts & environment.mounts.keys():
            if not os.path.exists(source):
                raise CannotRunHere(f"The mount {source} is too large to send, and is not on this host.")


def work(begin: Begin, progress: Progress) -> Returned | Raised:
    with workshop() as scratch:
        site = Site(scratch, begin.home, begin.own_mounts)
        unpack(begin.files, site.given)
        site.folder.mkdir(parents=True)
        os.environ["ENVLAG_RESULTS"] = str(site.folder)
        try:
            record = begin.call(site, progress)
        except HostFault:
            raise  # the host's fault, so another gets the job
        except EnvlagError as error:
            return Raised(site.for_driver(str(error).encode()).decode())
        except Exception:
            return Raised(f"envlag crashed, which is a bug.\n{without_secrets(traceback.format_exc())}")
        text = site.for_driver(record.model_dump_json().encode())
        return Returned(record.model_validate_json(text), site.made())


def serve(line: Connection) -> None:
    orders: SimpleQueue[Ask | Begin] = SimpleQueue()
    stopped = threading.Event()

    def stop(*_: object) -> None:
        # Only once, so that clearing up is not cut short.
        if not stopped.is_set():
            stopped.set()
            raise KeyboardInterrupt

    def listen() -> None:
        try:
            with suppress(EOFError, OSError):
                while True:
                    orders.put(line.recv())
        finally:
            signal.pthread_kill(main_thread, signal.SIGINT)

    main_thread, numbers = threading.get_ident(), (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
    for number in numbers:
        signal.signal(number, stop)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, numbers)  # Ray's threads block them
    threading.Thread(target=listen, daemon=True).start()
    while not stopped.is_set():
        order = orders.get()
        answer = offer(order) if isinstance(order, Ask) else work(order, _Forwarded(line))
        # A job takes Ctrl-C in its stride and returns what it has, which is not its result.
        if not stopped.is_set():
            line.send(answer)


def main(descriptor: int) -> None:
    # Ray kills a worker's children with it, and this process may have a container to remove first.
    if os.fork():
        os._exit(0)
    os.set_inheritable(descriptor, False)
    with Connection(descriptor) as line:
        try:
            serve(line)
        except KeyboardInterrupt:
            print("Its envlag was told to stop.", flush=True)
        except EnvlagError as error:
            print(error.what, flush=True)
        except Exception:
            traceback.print_exc()


if __name__ == "__main__":
    main(int(sys.argv[1]))
