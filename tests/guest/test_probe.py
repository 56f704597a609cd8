import time

import pytest

from envlag.guest import limits, machine, probe


def files(root, contents):
    for name, text in contents.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    return str(root)


def test_the_tightest_limit_above_a_process_counts_under_cgroup_v2(tmp_path):
    job = "sys/fs/cgroup/jobs"
    contents = {"proc/self/cgroup": "0::/jobs/step\n", f"{job}/step/cpu.max": "max 100000\n"}
    contents |= {f"{job}/cpu.max": "150000 100000\n", f"{job}/cpu.stat": "throttled_usec 2500000\n"}
    root = files(tmp_path, contents | {f"{job}/memory.max": "4096\n", f"{job}/step/memory.max": "max\n"})
    assert (limits.seen(root)["cpus"], limits.seen(root)["memory"], limits.throttled(root)) == (
        1.5,
        4096,
        2.5,
    )


def test_a_container_under_cgroup_v1_has_its_group_at_the_top(tmp_path):
    top = "sys/fs/cgroup/cpu"
    contents = {"proc/self/cgroup": "3:cpuset:/\n2:cpu,cpuacct:/docker/1f\n0::/\n"}
    root = files(
        tmp_path, contents | {f"{top}/cpu.cfs_quota_us": "50000\n", f"{top}/cpu.cfs_period_us": "100000\n"}
    )
    assert limits.seen(root)["cpus"] == 0.5


@pytest.mark.parametrize(
    ("flags", "kind"),
    [
        ("-g -O3 -Wall", None),
        ("-O3 -O0", "unoptimised"),
        ("-Og", "unoptimised"),
        ("-O0 -O2", None),
        ("", None),
    ],
)
def test_the_last_optimisation_flag_counts(flags, kind):
    assert probe.build_kind(False, flags) == kind


@pytest.mark.parametrize(
    ("flags", "configured", "kind"),
    [
        ("-O3", "'--prefix=/opt/python' '--enable-shared'", "no-pgo"),
        ("-O3", "'--prefix=/usr/local' '--enable-optimizations=no'", "no-pgo"),
        ("-O3", "'--prefix=/usr/local' '--enable-optimizations'", None),
        ("-O3 -fprofile-use", "'--prefix=/opt/python'", None),
        ("-O2", "'--enable-shared' '--prefix=/usr'", None),
        ("-O3", "'--prefix=/opt/env' 'LDFLAGS=-L/opt/env/lib -Wl,--no-as-needed -Wl,--sysroot=/'", None),
    ],
)
def test_a_build_without_pgo_is_told_by_its_options(flags, configured, kind):
    assert probe.build_kind(False, flags, configured) == kind


@pytest.mark.parametrize(
    ("arch", "cpuinfo", "emulated"),
    [
        ("x86_64", "Features\t: fp asimd\nCPU implementer\t: 0x61\n", True),
        ("x86_64", "model name\t: QEMU TCG CPU version 2.5+\n", True),
        ("x86_64", "model name\t: QEMU Virtual CPU version 2.5+\n", False),
        ("aarch64", "CPU implementer\t: 0x61\n", False),
    ],
)
def test_a_virtual_machine_is_not_an_emulator(arch, cpuinfo, emulated):
    assert machine.is_emulated(arch, cpuinfo) == emulated


def test_only_variables_that_affect_speed_and_name_nobody_are_shared():
    speed = {"OMP_NUM_THREADS": "4", "CUDA_VISIBLE_DEVICES": "", "KMP_AFFINITY": "granularity=fine,compact"}
    private = {
        "USER": "ada",
        "HF_TOKEN": "hf_x",
        "RAY_REDIS_PASSWORD": "1234",
        "RAY_ADDRESS": "head:6379",
        "RAY_HEAD_SERVICE_PORT": "6379",
        "TORCH_HOME": "/home/ada",
        "RAY_CLUSTER": "adas-cluster",
        "XLA_FLAGS": "--xla_dump_to=/home/ada",
        "LD_PRELOAD": "/home/ada/lib.so",
    }
    assert probe.shareable(speed | private) == (speed, ["RAY_CLUSTER", "XLA_FLAGS"])


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_step_that_hangs_keeps_what_it_had_learnt():
    def step():
        yield {"early": 1}
        time.sleep(600)

    assert probe._Apart(step()).finish(time.monotonic() + 1) == ({"early": 1}, "took too long")
