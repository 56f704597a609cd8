"""Runs `envlag` in a fork of a process that has imported it, which saves a second on every command."""

import multiprocessing
import multiprocessing.forkserver
import os
import pkgutil
import sys
import tempfile
from pathlib import Path

import envlag

_CONTEXT = multiprocessing.get_context("forkserver")


def _read_at_start(variables):
    return {
        name: value for name, value in variables.items() if name.startswith(("PYTHON", "LC_", "LANG", "LD_"))
    }


class Server:
    def __init__(self):
        found = (module.name for module in pkgutil.walk_packages(envlag.__path__, "envlag."))
        _CONTEXT.set_forkserver_preload(
            [name for name in found if ".guest." not in name and "__main__" not in name]
            + ["scipy.special", "pkgutil", "multiprocessing.popen_forkserver"]
        )
        multiprocessing.forkserver.ensure_running()
        self._began_with = _read_at_start(os.environ)

    def suits(self, variables):
        return _read_at_start(variables) == self._began_with

    def run(self, words, folder, variables):
        """The exit code, the output and the errors."""
        with tempfile.TemporaryDirectory() as temporary:
            outputs = Path(temporary, "out"), Path(temporary, "err")
            process = _CONTEXT.Process(target=_command, args=(words, folder, dict(variables), outputs))
            process.start()
            try:
                process.join()
            finally:  # after a timeout
                for stop in (process.terminate, process.kill):
                    stop()
                    process.join(10)
            return process.exitcode, *(path.read_text() for path in outputs)


def _command(words, folder, variables, outputs):
    from envlag.cli.program import main

    for descriptor, path in enumerate(outputs, 1):
        with open(path, "w") as file:
            os.dup2(file.fileno(), descriptor)
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(variables)
    tempfile.tempdir = None
    sys.argv = ["envlag", *words]
    main()
