"""The common magics of a notebook, without IPython. Any other is handed to the side's own IPython."""

from __future__ import annotations

import ast
import os
import re
import runpy
import shlex
import subprocess
import sys
import time
import timeit
from contextlib import suppress
from typing import Any

# They concern the display or the editor, or would change the environment that is being measured.
_IGNORED = re.compile(
    r"(?:matplotlib|config|autoreload|aimport|autosave|precision|xmode|pdb|pinfo2?|whos?|tensorboard"
    r"|tensorflow_version|watermark|pip|conda|mamba|micromamba|uv|html|HTML|markdown|latex|svg|javascript|js"
    r"|(?:re)?load_ext (?:autoreload|tensorboard|watermark|nb_black|lab_black|jupyter_black))(?!\S)"
)
_ONE_COMMAND = r"(?:\\\n|>&|&>|[^;&|\n])*"
_INSTALL = re.compile(
    r"(?:^|(?<=[;&|]))[ \t]*(?:sudo |uv |\S*python[\d.]* -m )?"
    r"(?:pip[\d.]*|conda|(?:micro)?mamba|apt(?:-get)?|uv)"
    rf"(?: +-\S+)* +(?:install|uninstall|add|update|upgrade)\b{_ONE_COMMAND}",
    re.MULTILINE,
)
_ALIASES = ("ls", "cat", "cp", "mv", "rm", "mkdir", "rmdir", "pwd")

os.environ.setdefault("MPLBACKEND", "Agg")  # `show()` must not wait for a window


def display(*things: object, **options: object) -> None:
    print(*things, sep="\n")


class Shell:
    """Has the methods that IPython's transformer writes calls to."""

    def __init__(self, names: dict[str, Any]) -> None:
        self._names = names
        self._loop: Any = None
        self._began: list[float] = []

    def start_clock(self) -> None:
        self._began.append(time.perf_counter())

    def say_time(self) -> None:
        print(f"Wall time: {time.perf_counter() - self._began.pop():.4g} s")

    def system(self, command: str) -> None:
        self._run("bash", self._expanded(command))

    def getoutput(self, command: str) -> list[str]:
        done = self._run("bash", self._expanded(command), stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
        return done.stdout.decode(errors="replace").splitlines()

    def run_line_magic(self, name: str, line: str) -> Any:
        if name == "time":
            return self._time(line, sys._getframe(1).f_locals)
        if name == "timeit":
            options, statement = _options(line)
            return self._timeit(options, "", statement, sys._getframe(1).f_locals)
        text = self._expanded(line).strip()
        if name in _ALIASES:
            self._run("bash", f"{name} {text}")
        elif name == "cd":
            os.chdir(os.path.expanduser(re.sub(r"^-q +", "", text).strip("'\"") or "~"))
        elif name in ("env", "set_env"):
            variable, *value = re.split(r"\s*=\s*|\s+", text, maxsplit=1)
            if not value:
                return os.environ.get(variable) if variable else dict(os.environ)
            os.environ[variable] = value[0]
        elif name == "run" and re.match(r"[^-]\S*\.py(?!\S)", text):
            before, sys.argv = sys.argv, shlex.split(text)
            sys.path.insert(0, os.path.dirname(os.path.abspath(sys.argv[0])))
            try:
                made = runpy.run_path(sys.argv[0], run_name="__main__")
                self._names.update((key, each) for key, each in made.items() if not key.startswith("__"))
            except SystemExit as ending:
                if ending.code:
                    raise
            finally:
                sys.argv = before
                del sys.path[0]
        elif not _IGNORED.match(f"{name} {text}"):
            return _ipython(f"%{name} {line}").run_line_magic(name, line)
        return None

    def run_cell_magic(self, name: str, line: str, cell: str) -> Any:
        if name == "timeit":
            self._timeit(*_options(line), cell, {})
        elif name in ("bash", "sh"):
            self._run(name, cell).check_returncode()
        elif name in ("writefile", "file"):
            *options, path = shlex.split(self._expanded(line))
            with open(path, "a" if options else "w", encoding="utf-8") as file:
                file.write(cell)
        elif not _IGNORED.match(name):
            return _ipython(f"%%{name}").run_cell_magic(name, line, cell)
        return None

    def run_awaiting(self, cell: str) -> None:
        import asyncio

        self._loop = self._loop or asyncio.new_event_loop()
        code = compile(cell, "<cell>", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT, dont_inherit=True)
        self._loop.run_until_complete(eval(code, self._names))

    def _time(self, statement: str, nearby: dict[str, Any]) -> Any:
        is_expression = [type(each) for each in ast.parse(statement.strip()).body] == [ast.Expr]
        code = compile(statement.strip(), "<timed>", "eval" if is_expression else "exec", dont_inherit=True)
        self.start_clock()
        value = eval(code, self._names, nearby)
        self.say_time()
        return value

    def _timeit(self, options: dict[str, int], setup: str, statement: str, nearby: dict[str, Any]) -> None:
        """IPython loops until some time has passed, which would take as long on a slow side as on a fast."""
        loops = options.get("n", 1) * options.get("r", 1)
        seconds = timeit.timeit(statement, setup or "pass", number=loops, globals={**self._names, **nearby})
        print(f"{seconds / loops:.4g} s per loop")

    def _expanded(self, text: str) -> str:
        """`{expression}` and `$name` stand for Python's values. What is none of those is the shell's."""

        def value(match: re.Match[str]) -> str:
            if match[0] in ("{{", "}}", "$$"):
                return match[0][0]
            with suppress(Exception):
                return str(eval(match[1], self._names) if match[1] else self._names[match[2]])
            return match[0]

        return re.sub(r"\{\{|\}\}|\$\$|(?<!\$)\{([^{}]+)\}|\$(\w+)", value, text)

    def _run(self, shell: str, command: str, **streams: Any) -> subprocess.CompletedProcess[bytes]:
        sys.stdout.flush()
        return subprocess.run([shell, "-c", _INSTALL.sub("true ", command)], **streams)


def _options(line: str) -> tuple[dict[str, int], str]:
    """The numbers among `%timeit`'s options, and the rest of its line."""
    rest = re.sub(r"^(?:\s*-(?:[nrp] *\d+|[qotc](?!\S)))*", "", line)
    given = re.findall(r"-([nr]) *(\d+)", line[: len(line) - len(rest)])
    return {name: int(number) for name, number in given}, rest.strip()


def _ipython(magic: str) -> Any:
    try:
        shells: Any = __import__("IPython.core.interactiveshell", fromlist=["*"])
    except ImportError:
        sys.exit(f"`{magic.strip()}` needs IPython, which this side lacks. Add `ipython` to its packages.")
    main = sys.modules["__main__"]
    return shells.InteractiveShell.instance(user_module=main, user_ns=vars(main))
