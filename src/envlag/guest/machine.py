"""The hardware and the system, as a process sees them. Nothing here names the machine or its user."""

from __future__ import annotations

import ctypes
import os
import platform
import re
import subprocess
import sys
from contextlib import suppress
from typing import Any

from .text import read

_FEATURES = ("avx", "avx2", "fma", "avx512f", "amx_tile", "asimd", "sve")


def describe() -> dict[str, Any]:
    cpuinfo = read("/proc/cpuinfo")
    flags = (_field(cpuinfo, "flags|Features") or "").split()
    return {
        "system": _system(),
        "kernel": platform.release(),
        "machine": platform.machine(),
        "cpu": cpu_name(cpuinfo),
        "features": [name for name in _FEATURES if name in flags],
        "emulated": is_emulated(platform.machine(), cpuinfo) or _is_translated(),
        "cores": os.cpu_count(),
        "memory": _memory(),
    }


def cpu_name(cpuinfo: str) -> str:
    if _field(cpuinfo, "CPU part"):
        return f"Arm part {_field(cpuinfo, 'CPU part')}"
    named = _field(cpuinfo, "model name") or _sysctl("machdep.cpu.brand_string")
    return named or platform.processor() or platform.machine()


def is_emulated(machine: str, cpuinfo: str) -> bool:
    """Rosetta and a whole QEMU machine name themselves. QEMU for one process shows the real CPU's file."""
    signs = r"VirtualApple|QEMU TCG|^CPU implementer"
    return machine in ("x86_64", "i686") and bool(re.search(signs, cpuinfo, re.MULTILINE))


def _is_translated() -> bool:
    on_arm_windows = "ARM" in os.environ.get("PROCESSOR_IDENTIFIER", "") and "AMD64" in sys.version
    return on_arm_windows or _sysctl("sysctl.proc_translated") == "1"


def _field(text: str, names: str) -> str | None:
    match = re.search(f"^(?:{names})[ \t]*[:=][ \t]*(.+)", text, re.MULTILINE)
    return match.group(1).strip('" ') if match else None


def _system() -> str:
    if platform.system() == "Darwin":
        return f"macOS {platform.mac_ver()[0]}"
    return _field(read("/etc/os-release"), "PRETTY_NAME") or platform.system()


def _memory() -> int | None:
    with suppress(AttributeError, ValueError, OSError):
        return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    return None


def _sysctl(name: str) -> str:
    return _output("/usr/sbin/sysctl", "-n", name) if platform.system() == "Darwin" else ""


def _output(*command: str) -> str:
    with suppress(OSError, subprocess.SubprocessError):
        return subprocess.check_output(
            command, stdin=subprocess.DEVNULL, stderr=subprocess.DEVNULL, timeout=5, errors="replace"
        ).strip()
    return ""


def gpus() -> dict[str, Any]:
    with suppress(OSError, AttributeError):
        return _ask_nvml(ctypes.CDLL("libnvidia-ml.so.1"))
    listing = _output("nvidia-smi", "--query-gpu=name,driver_version", "--format=csv,noheader")
    rows = re.findall(r"^(.+), *(\d+\.[\d.]+)\s*$", listing, re.MULTILINE)
    return {"gpus": [name for name, _ in rows], "driver": rows[0][1]} if rows else {}


def _ask_nvml(nvml: ctypes.CDLL) -> dict[str, Any]:
    """Every call returns 0 on success. The binding that envlag uses is not installed here."""
    count, cuda = ctypes.c_uint(), ctypes.c_int()
    if nvml.nvmlInit_v2() or nvml.nvmlDeviceGetCount_v2(ctypes.byref(count)):
        return {}

    def text(function: Any, *before: Any) -> str | None:
        buffer = ctypes.create_string_buffer(96)
        return None if function(*before, buffer, len(buffer)) else buffer.value.decode(errors="replace")

    def name(index: int) -> str | None:
        device = ctypes.c_void_p()
        failed = nvml.nvmlDeviceGetHandleByIndex_v2(index, ctypes.byref(device))
        return None if failed else text(nvml.nvmlDeviceGetName, device)

    failed = nvml.nvmlSystemGetCudaDriverVersion(ctypes.byref(cuda))
    return {
        "gpus": [name(index) or "NVIDIA GPU" for index in range(count.value)],
        "driver": text(nvml.nvmlSystemGetDriverVersion),
        "driver_cuda": None if failed else f"{cuda.value // 1000}.{cuda.value % 1000 // 10}",
    }
