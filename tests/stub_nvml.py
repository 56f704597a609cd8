"""A stand-in for NVIDIA's driver library, compiled so that the real bindings load it."""

import shutil
import subprocess

import pytest

_SOURCE = r"""
#include <stdio.h>
#include <stdlib.h>
static int number(const char *name, int otherwise) {
    return getenv(name) ? atoi(getenv(name)) : otherwise;
}
int nvmlInit_v2(void) { return number("STUB_INIT", 0); }
int nvmlInitWithFlags(unsigned flags) { return nvmlInit_v2(); }
int nvmlShutdown(void) { return 0; }
int nvmlDeviceGetCount_v2(unsigned *count) { *count = 2; return 0; }
int nvmlDeviceGetHandleByIndex_v2(unsigned i, void **device) { *device = (void *)(i + 1L); return 0; }
int nvmlDeviceGetName(void *device, char *text, unsigned size) {
    snprintf(text, size, "Stub K80");
    return 0;
}
int nvmlSystemGetDriverVersion(char *text, unsigned size) { snprintf(text, size, "470.82.01"); return 0; }
int nvmlSystemGetCudaDriverVersion(int *version) { *version = 11040; return 0; }
int nvmlDeviceGetUtilizationRates(void *device, unsigned *rates) {
    int busy = number("STUB_BUSY", 0);
    rates[0] = device == (void *)2 ? busy : 0;
    rates[1] = 0;
    return busy < 0 ? 3 : 0;  /* not supported, as under MIG */
}
"""


def variables(folder):
    """Those under which a process finds two GPUs, with a driver for CUDA 11.4."""
    if not shutil.which("cc"):
        pytest.skip("no C compiler")
    command = ["cc", "-shared", "-fPIC", "-x", "c", "-", "-o", folder / "libnvidia-ml.so.1"]
    subprocess.run(command, input=_SOURCE, text=True, check=True)
    return {"LD_LIBRARY_PATH": str(folder)}
