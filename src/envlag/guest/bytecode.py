"""Compiles bytecode that stays valid whatever happens to the files' dates."""

from __future__ import annotations

import json
import multiprocessing
import os
import py_compile
import sys
import warnings
from contextlib import suppress
from importlib.util import MAGIC_NUMBER, cache_from_source, source_hash


def _compile(job: list[str]) -> None:
    source, target, shown = job
    target = target.replace("{tag}", str(sys.implementation.cache_tag))
    warnings.simplefilter("ignore")
    # Packages ship templates and code for other Pythons, which nobody imports.
    with suppress(py_compile.PyCompileError, RecursionError, FileNotFoundError):
        with open(source, "rb") as file:
            code = file.read()
        # The installer has put this prefix into a few sources, and the bytecode serves every prefix.
        if os.fsencode(sys.prefix) not in code and not _reuse(source, code, target):
            mode = py_compile.PycInvalidationMode.UNCHECKED_HASH
            py_compile.compile(source, target, shown, doraise=True, invalidation_mode=mode)


def _reuse(source: str, code: bytes, target: str) -> bool:
    """A conda package brings its bytecode, tied to a date. Its header (PEP 552) is all that must change."""
    shipped = cache_from_source(source)
    if not os.path.exists(shipped):
        return False
    with open(shipped, "rb") as file:
        old = file.read()
    if old[:8] != MAGIC_NUMBER + bytes(4) or old[12:16] != len(code).to_bytes(4, "little"):
        return False
    os.makedirs(os.path.dirname(target), exist_ok=True)
    with open(target, "wb") as new:
        new.write(MAGIC_NUMBER + (1).to_bytes(4, "little") + source_hash(code) + old[16:])
    return True


def main(listing: str) -> None:
    """`listing` holds [source, target, the path to show in tracebacks] for each file."""
    with open(listing) as file:
        jobs = json.load(file)
    with multiprocessing.get_context("fork").Pool(min(8, multiprocessing.cpu_count())) as pool:
        pool.map(_compile, jobs, chunksize=16)
