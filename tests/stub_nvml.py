"""A stand-in for NVIDIA's driver library, compiled so that the real bindings load it.

It has two cards. Each figure is a file in the library's folder, such as `busy0` for the first card's use,
so a test or a trial can change it while it is being read. A negative number is returned as that error.
`spin0` makes each reading take so many milliseconds of CPU time.
"""

import shutil
import subprocess

import pytest

UUIDS = tuple(f"GPU-{digit * 8}-0000-0000-0000-000000000000" for digit in "ab")
NOT_SUPPORTED, NO_PERMISSION, DRIVER_NOT_LOADED, LOST, MISMATCH = -3, -4, -9, -15, -18

_SOURCE = r"""
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
typedef unsigned long long big;
static long long figure(const char *name, void *device, long long otherwise) {
    char path[4096];
    snprintf(path, sizeof path, device ? "%s/%s%ld" : "%s/%s", FOLDER, name, (long)device - 1);
    FILE *file = fopen(path, "r");
    if (file) { if (fscanf(file, "%lld", &otherwise) != 1) otherwise = -999; fclose(file); }
    return otherwise;
}
#define READ(name, otherwise) \
    long long value = figure("error", device, 0); \
    if (!value) value = figure(name, device, otherwise); \
    if (value < 0) return -value;
int nvmlInit_v2(void) { return getenv("STUB_INIT") ? atoi(getenv("STUB_INIT")) : -figure("init", 0, 0); }
int nvmlInitWithFlags(unsigned flags) { return nvmlInit_v2(); }
int nvmlShutdown(void) { return 0; }
const char *nvmlErrorString(int code) { return "stub error"; }
int nvmlDeviceGetCount_v2(unsigned *count) { *count = 2; return 0; }
int nvmlDeviceGetHandleByIndex_v2(unsigned i, void **device) { *device = (void *)(i + 1L); return 0; }
int nvmlDeviceGetHandleByUUID(const char *uuid, void **device) {
    *device = (void *)(strcmp(uuid, UUID0) ? 2L : 1L);
    return strcmp(uuid, UUID0) && strcmp(uuid, UUID1) ? 6 : 0;
}
int nvmlDeviceGetUUID(void *device, char *text, unsigned size) {
    if ((long)device >= 10) snprintf(text, size, "MIG-%ld", (long)device - 10);
    else snprintf(text, size, device == (void *)1 ? UUID0 : UUID1);
    return 0;
}
/* With `mig`, a card has so many instances, and one more slot. */
int nvmlDeviceGetMigMode(void *device, unsigned *now, unsigned *pending) {
    READ("mig", -3) *now = *pending = 1; return 0;
}
int nvmlDeviceGetMaxMigDeviceCount(void *device, unsigned *count) {
    READ("mig", 0) *count = value + 1; return 0;
}
int nvmlDeviceGetMigDeviceHandleByIndex(void *device, unsigned slot, void **instance) {
    READ("mig", 0) *instance = (void *)(slot + 10L); return slot < value ? 0 : 6;
}
int nvmlDeviceGetName(void *device, char *text, unsigned size) {
    snprintf(text, size, "Stub K80");
    return 0;
}
int nvmlSystemGetDriverVersion(char *text, unsigned size) { snprintf(text, size, "470.82.01"); return 0; }
int nvmlSystemGetCudaDriverVersion(int *version) { *version = 11040; return 0; }
/* The one call of libcuda.so.1 that is needed, for a test that links that name to this library. */
int cuDriverGetVersion(int *version) { *version = figure("cuda", 0, 11040); return 0; }
int nvmlDeviceGetCudaComputeCapability(void *device, int *major, int *minor) {
    READ("capability", 3) *major = value; *minor = 0; return 0;
}
int nvmlDeviceGetUtilizationRates(void *device, unsigned *rates) {
    READ("busy", 0) rates[0] = value; rates[1] = 0; return 0;
}
int nvmlDeviceGetMemoryInfo(void *device, big *memory) {
    READ("memory", 100 << 20)
    memory[0] = 12ULL << 30; memory[1] = memory[0] - value; memory[2] = value; return 0;
}
int nvmlDeviceGetPowerUsage(void *device, unsigned *milliwatts) {
    clock_t until = clock() + figure("spin", device, 0) * (CLOCKS_PER_SEC / 1000);
    while (clock() < until) {}
    READ("power", 30000) *milliwatts = value; return 0;
}
/* A driver of this age lacks nvmlDeviceGetCurrentClocksEventReasons. 1 is "idle". */
int nvmlDeviceGetCurrentClocksThrottleReasons(void *device, big *bits) {
    READ("clocks", 1) *bits = value; return 0;
}
struct process { unsigned pid; big memory; unsigned instances[2]; };
int nvmlDeviceGetComputeRunningProcesses_v3(void *device, unsigned *count, struct process *list) {
    READ("processes", 0)
    unsigned room = *count;
    *count = value;
    if (room < value) return 7;
    for (int i = 0; i < value; i++) list[i] = (struct process){1000 + i, 1 << 28};
    return 0;
}
"""


def variables(folder):
    """Those under which a process finds two GPUs, with a driver for CUDA 11.4."""
    if not shutil.which("cc"):
        pytest.skip("no C compiler")
    texts = {"FOLDER": folder, "UUID0": UUIDS[0], "UUID1": UUIDS[1]}
    command = ["cc", "-shared", "-fPIC", *(f'-D{name}="{text}"' for name, text in texts.items())]
    command += ["-x", "c", "-", "-o", folder / "libnvidia-ml.so.1"]
    subprocess.run(command, input=_SOURCE, text=True, check=True)
    return {"LD_LIBRARY_PATH": str(folder)}
