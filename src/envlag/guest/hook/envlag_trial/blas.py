"""Asks the dynamic linker which library serves numpy's matrix product.

numpy's own configuration says `blas` for every conda variant, and the order of imports can change
the answer, so nothing short of the binding itself will do.
"""

from __future__ import annotations

import ctypes
import os
import sys
from typing import Any, NamedTuple

_PRODUCTS = (
    "scipy_cblas_dgemm64_",
    "scipy_cblas_dgemm",
    "cblas_dgemm64_",
    "cblas_dgemm$NEWLAPACK$ILP64",
    "cblas_dgemm$NEWLAPACK",
    "cblas_dgemm",
    "cblas_dgemm_64",
)
_CORES = ("numpy._core._multiarray_umath", "numpy.core._multiarray_umath", "numpy.core.multiarray")


class Binding(NamedTuple):
    name: str
    path: str | None


class _Place(ctypes.Structure):
    _fields_ = [("file", ctypes.c_char_p), *((name, ctypes.c_void_p) for name in ("base", "symbol", "at"))]


def binding() -> Binding:
    files = (getattr(sys.modules.get(name), "__file__", None) or "" for name in _CORES)
    path = next((file for file in files if file.endswith((".so", ".pyd"))), None)
    if path is None:
        raise ImportError("numpy has no compiled core")
    if sys.platform == "win32":
        library = _windows_owner()
        return Binding(_name(library) if library else "none", library)
    core = ctypes.CDLL(path)
    symbol = next((name for name in _PRODUCTS if hasattr(core, name)), None)
    if symbol is None:
        return Binding("none", None)
    library = _owner(symbol, core)
    if os.path.basename(library).startswith("libcblas") and hasattr(core, "dgemm_"):
        library = _owner("dgemm_", core)  # the reference CBLAS only forwards
    return Binding(_name(library), library)


def _owner(symbol: str, core: ctypes.CDLL) -> str:
    """The linker looks among the globally loaded libraries before a module's own."""
    everything = ctypes.CDLL(None)
    function = getattr(everything, symbol, None) if sys.platform == "linux" else None
    address = ctypes.cast(function or getattr(core, symbol), ctypes.c_void_p)
    place = _Place()
    dladdr = everything.dladdr if hasattr(everything, "dladdr") else ctypes.CDLL("libdl.so.2").dladdr
    if not dladdr(address, ctypes.byref(place)):
        raise OSError(f"no library owns {symbol}")
    return str(os.path.realpath(os.fsdecode(place.file)))


def _windows_owner() -> str | None:
    """A module shows only its own functions there, so the first library that has the product is taken."""
    kernel, pointer = ctypes.CDLL("kernel32"), ctypes.c_void_p
    modules, size, owner = (pointer * 4096)(), ctypes.c_uint(), pointer()
    this_process, by_address = pointer(-1), 6
    if not kernel.K32EnumProcessModules(this_process, modules, ctypes.sizeof(modules), ctypes.byref(size)):
        raise OSError("cannot list the loaded libraries")
    loaded = (ctypes.CDLL("", handle=module) for module in modules if module)
    function = next(
        (getattr(each, name) for each in loaded for name in _PRODUCTS if hasattr(each, name)), None
    )
    if function is None:
        return None
    # A library may only forward it, and then the address lies in another.
    path = ctypes.create_unicode_buffer(32768)
    if not kernel.GetModuleHandleExW(by_address, function, ctypes.byref(owner)):
        raise OSError("no library owns the product")
    kernel.GetModuleFileNameW(owner, path, len(path))
    return path.value


def _name(path: str) -> str:
    folder, file = os.path.split(path.replace(os.sep, "/"))
    if "Accelerate" in path or "vecLibFort" in file:
        return "accelerate"
    if folder.endswith(("numpy.libs", "numpy/.libs", "numpy/.dylibs")):
        return "pip"
    library = ctypes.CDLL(path)
    if _openblas(library, "get_config"):
        return "openblas"
    if "mkl" in file or hasattr(library, "MKL_Get_Max_Threads"):
        return "mkl"
    if "blis" in file or hasattr(library, "bli_info_get_version_str"):
        return "blis"
    return "netlib" if file.startswith(("libblas.", "libcblas.")) else file


def _openblas(library: ctypes.CDLL, function: str) -> Any:
    names = (f"{before}openblas_{function}{after}" for before in ("", "scipy_") for after in ("", "64_"))
    return next((getattr(library, name) for name in names if hasattr(library, name)), None)


def _text(function: Any) -> str | None:
    if function is None:
        return None
    function.restype = ctypes.c_char_p
    return (function() or b"").decode(errors="replace").strip() or None


def describe(bound: Binding, in_use: bool) -> dict[str, object]:
    """MKL and BLIS fix their settings at the first call, so they are asked only once `in_use`."""
    version = kernel = threads = None
    library = ctypes.CDLL(bound.path) if bound.path and bound.name != "accelerate" else None
    if bound.name in ("netlib", "none"):
        threads = 1
    elif library and _openblas(library, "get_config"):
        words = (_text(_openblas(library, "get_config")) or "").split()
        version = words[1] if words[:1] == ["OpenBLAS"] and len(words) > 1 else None
        kernel = _text(_openblas(library, "get_corename"))
        threads = _openblas(library, "get_num_threads")()
    elif library and in_use and hasattr(library, "MKL_Get_Max_Threads"):
        threads = library.MKL_Get_Max_Threads()
    elif library and in_use and hasattr(library, "bli_thread_get_num_threads"):
        version = _text(getattr(library, "bli_info_get_version_str", None))
        threads = max(1, library.bli_thread_get_num_threads())
    return {
        "blas": bound.name,
        "library": bound.path and os.path.basename(bound.path),
        "blas_version": version,
        "blas_kernel": kernel,
        "blas_threads": threads,
    }
