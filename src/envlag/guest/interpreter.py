"""How this Python was built, and whether its packages have bytecode."""

from __future__ import annotations

import importlib.util
import os
import re
import sys
import sysconfig
from typing import Any


def build() -> str | None:
    flags = sysconfig.get_config_var("PY_CORE_CFLAGS") or sysconfig.get_config_var("CFLAGS") or ""
    return build_kind(hasattr(sys, "gettotalrefcount"), flags)


def build_kind(counts_references: bool, flags: str) -> str | None:
    if counts_references:
        return "debug"
    last = re.findall(r"(?:^|\s)-O(\w*)", flags)[-1:]  # the compiler obeys the last
    return "unoptimised" if last in (["0"], ["g"]) else None


def uncompiled(installed: dict[str, Any]) -> list[str]:
    """The distributions that have no bytecode, where Python cannot write it either."""
    if getattr(sys, "pycache_prefix", None):
        return []
    found = []
    for name, distribution in installed.items():
        modules = (
            os.path.join(entry, top, "__init__.py") for top in distribution["tops"] for entry in sys.path
        )
        module = next(filter(os.path.isfile, modules), None)
        if module and _is_read_only(module) and not os.path.exists(importlib.util.cache_from_source(module)):
            found.append(name)
    return sorted(found)


def _is_read_only(module: str) -> bool:
    folder = os.path.dirname(module)
    # root may write anywhere, and the others who use the install may not.
    return not os.access(folder, os.W_OK) or not os.stat(folder).st_mode & 0o222
