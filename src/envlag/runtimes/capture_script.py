"""The guest's `capture` as one file, for someone who has no envlag."""

from envlag.store import bundled

_OPENING = '''\
"""Records the environment of the Python that runs it, and this machine, as an envlag environment file.

    python THIS_FILE environment.yaml

It needs Python 3.7 or later and nothing else. It installs nothing and sends nothing. It records no
paths, addresses, passwords, tokens, or user or host names. Read the result before you share it.
"""

import sys
import types

if sys.version_info < (3, 7):
    sys.exit("This needs Python 3.7 or later.")
sys.dont_write_bytecode = True


def module(name, source):
    package = "envlag_guest"
    sys.modules.setdefault(package, types.ModuleType(package))
    for part in name.split("."):
        parent, package = package, package + "." + part
        made = sys.modules.setdefault(package, types.ModuleType(package))
        made.__package__ = parent
        setattr(sys.modules[parent], part, made)
    exec(compile(source, name, "exec"), made.__dict__)
'''
_CLOSING = """
if __name__ == "__main__":
    sys.modules["envlag_guest.capture"].main()
"""
# Each comes after those that it imports.
_MODULES = (
    *("text", "survey", "limits", "machine"),
    *("hook.envlag_trial.blas", "libraries", "probe", "capture"),
)


def text() -> str:
    """The modules stay readable, since a reporter should be able to see what they are asked to run."""
    parts = [_OPENING]
    for name in _MODULES:
        source = (bundled.GUEST / f"{name.replace('.', '/')}.py").read_text("utf-8")
        assert "'''" not in source, f"{name} cannot be quoted"
        parts.append(f"module(\"{name}\", r'''\n{source}''')\n")
    return "\n\n".join([*parts, _CLOSING.lstrip("\n")])
