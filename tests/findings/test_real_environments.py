"""Each finding, from a probe of an environment that really has the fault."""

import functools
import os
import shutil
import subprocess
import sys

import pytest

from envlag import findings
from envlag.findings import facts
from envlag.jobs.doctor.stages import probe
from envlag.model.environment import Environment, Existing, Limits
from envlag.runtimes import hardware, probes
from envlag.runtimes.local import LocalRuntime
from envlag.runtimes.trials import Ready
from tests import real, stub_nvml

pytestmark = pytest.mark.packages
COMPILED = ("msgpack", "protobuf", "pyyaml")
KEYS = {
    "healthy": {"blas": "openblas", "pip": COMPILED},
    "reference": {"blas": "netlib", "pip": COMPILED},
    # MKL brings LLVM's OpenMP, and scikit-learn's wheel holds GNU's.
    "frameworks": {"blas": "mkl", "conda": ("pytorch=*=cpu*",), "pip": ("ray", "scikit-learn")},
}
x86 = pytest.mark.skipif(os.uname().machine != "x86_64", reason="needs x86-64")


@functools.cache
def python(name):
    return real.built(real.dated(**KEYS[name]), "local")[0].place.python


def existing(interpreter, **keys):
    return Environment(existing=Existing(kind="python", name=str(interpreter)), **keys)


def observed(interpreter, **variables):
    return facts.observed(probe(existing(interpreter, env=variables)))


def doctor(interpreter, **variables):
    return {each.id: each for each in findings.of_environment(observed(interpreter, **variables))}


def in_trial(ready):
    return {each.id: each for each in findings.of_environment(facts.observed(probes.as_trial(ready)))}


def isolated(interpreter, **keys):
    runtime, environment = LocalRuntime(), existing(interpreter, **keys)
    if not runtime.isolates:
        pytest.skip("this host allows no namespaces")
    return in_trial(Ready(runtime, runtime.open(environment.existing)[0], environment))


@pytest.fixture(autouse=True)
def plain_caller(monkeypatch):
    for name in [name for name in os.environ if name.endswith(("_NUM_THREADS", "_CORETYPE"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("OMP_NUM_THREADS", "1")  # the host that runs the tests may have a quota


def test_a_healthy_environment_gets_none():
    seen = observed(python("healthy"))
    assert (findings.of_environment(seen), seen.unchecked, seen.blas.blas) == ((), (), "openblas")


def test_the_reference_blas_is_named_and_measured():
    (finding,) = doctor(python("reference")).values()
    assert finding.id == "no-optimised-blas"
    assert "netlib" in finding.summary and "GFLOP/s" in finding.summary
    assert "libblas=*=*openblas" in finding.fix


@x86
def test_an_old_kernel_is_seen_in_the_callers_own_variables(monkeypatch):
    monkeypatch.setenv("OPENBLAS_CORETYPE", "Prescott")
    assert doctor(python("healthy"))["wrong-blas-kernel"].fix == "unset OPENBLAS_CORETYPE"
    assert not doctor(python("healthy"), OPENBLAS_CORETYPE="Haswell")


@x86
def test_a_kernel_that_crashes_numpy_is_a_finding_and_no_crash():
    seen = observed(python("healthy"), OPENBLAS_CORETYPE="SkylakeX")
    if "avx512f" in seen.host.features or seen.blas.blas_kernel != "SkylakeX":
        pytest.skip("this CPU has AVX-512, or OpenBLAS refused the kernel")
    assert "this CPU lacks" in findings.of_environment(seen)[0].summary


def test_more_threads_than_cores():
    assert (
        "OMP_NUM_THREADS is 4096"
        in doctor(python("healthy"), OMP_NUM_THREADS="4096")["too-many-threads"].summary
    )


@pytest.mark.engine
@pytest.mark.skipif(len(hardware.usable_cores()) < 2, reason="needs two cores")
def test_more_threads_than_the_quota():
    ready = real.bundled("blas", "openblas")[0]
    assert not in_trial(ready)
    limited = Ready(ready.runtime, ready.place, Environment(limits=Limits(cpus=1)))
    finding = in_trial(limited)["too-many-threads"]
    assert "quota is 1" in finding.summary and finding.fix == "export OMP_NUM_THREADS=1"


@x86
def test_two_openmp_runtimes():
    finding = doctor(python("frameworks"))["two-openmp-runtimes"]
    assert "LLVM's with numpy and GNU's with scikit-learn" in finding.summary
    assert "conda install -c conda-forge scikit-learn" in finding.fix


@x86
def test_a_small_shm_matters_only_with_ray():
    small = Limits(shm=64 * 1024**2)
    assert "64 MiB" in isolated(python("frameworks"), limits=small)["small-shm"].summary
    assert "small-shm" not in isolated(python("frameworks"))
    assert "small-shm" not in isolated(python("healthy"), limits=small)


def test_variables_that_turn_compiled_parts_off():
    found = doctor(python("healthy"), PROTOCOL_BUFFERS_PYTHON_IMPLEMENTATION="python", MSGPACK_PUREPYTHON="1")
    assert {name: finding.fix for name, finding in found.items()} == {
        "pure-python-protobuf": "unset PROTOCOL_BUFFERS_PYTHON_IMPLEMENTATION",
        "pure-python-msgpack": "unset MSGPACK_PUREPYTHON",
    }


def copied(tmp_path, *patterns, without):
    """A venv that holds some of the healthy environment's packages."""
    subprocess.run([python("healthy"), "-m", "venv", "--without-pip", tmp_path / "venv"], check=True)
    packages = "lib/python3.11/site-packages"
    source = (tmp_path / python("healthy")).parent.parent / packages
    for folder in (folder for pattern in patterns for folder in source.glob(pattern)):
        shutil.copytree(
            folder, tmp_path / "venv" / packages / folder.name, ignore=shutil.ignore_patterns(without)
        )
    return tmp_path / "venv/bin/python"


def test_compiled_parts_that_are_missing(tmp_path):
    found = doctor(copied(tmp_path, "*[yY][aA][mM][lL]*", "msgpack*", "google", "protobuf*", without="*.so"))
    assert set(found) == {f"pure-python-{name}" for name in COMPILED}
    assert all("--only-binary" in finding.fix for finding in found.values())


def test_missing_bytecode_matters_only_where_it_cannot_be_written(tmp_path):
    interpreter = copied(tmp_path, "msgpack*", without="__pycache__")
    assert not doctor(interpreter)
    package = next(tmp_path.glob("venv/lib/*/site-packages/msgpack"))
    assert not (package / "__pycache__").exists(), "doctor must change nothing"
    package.chmod(0o555)
    assert "msgpack" in doctor(interpreter)["no-bytecode"].summary
    assert not doctor(interpreter, PYTHONPYCACHEPREFIX=str(tmp_path / "bytecode"))


@x86
def test_a_cpu_build_on_a_gpu_host(tmp_path):
    gpu_host = stub_nvml.variables(tmp_path)
    finding = doctor(python("frameworks"), **gpu_host)["cpu-only-framework"]
    assert "Stub K80" in finding.summary and "pytorch=*=cuda*" in finding.fix
    assert "cpu-only-framework" not in doctor(python("frameworks"), **gpu_host, STUB_INIT="9")


@pytest.mark.parametrize(("cuda", "expected"), [("12.6", {"old-driver"}), ("11.8", set())])
def test_a_driver_older_than_the_cuda_build(tmp_path, cuda, expected):
    """The two files that are read stand for torch's CUDA build, which is gigabytes."""
    for name, text in {
        "torch/version.py": f"cuda: Optional[str] = '{cuda}'\n",
        "torch-2.7.0.dist-info/METADATA": "Name: torch\nVersion: 2.7.0\n",
    }.items():
        (tmp_path / name).parent.mkdir()
        (tmp_path / name).write_text(text)
    assert (
        set(doctor(python("healthy"), PYTHONPATH=str(tmp_path), **stub_nvml.variables(tmp_path))) == expected
    )


def test_a_debug_python():
    if not (interpreter := shutil.which("python3-dbg")):
        pytest.skip("python3-dbg is not installed")
    assert "debug-python" in doctor(interpreter)


@x86
def test_emulation_is_read_from_the_cpus_description(tmp_path):
    """The file is as Rosetta shows it. The process is not really emulated."""
    (tmp_path / "cpuinfo").write_text("vendor_id\t: VirtualApple\nmodel name\t: VirtualApple @ 2.50GHz\n")
    wrapper = tmp_path / "python"
    inside = f'mount --bind {tmp_path}/cpuinfo /proc/cpuinfo && exec {sys.executable} "$@"'
    wrapper.write_text(f"#!/bin/sh\nexec unshare -rm sh -c '{inside}' sh \"$@\"\n")
    wrapper.chmod(0o755)
    if subprocess.run([wrapper, "-V"], capture_output=True).returncode:
        pytest.skip("this host allows no namespaces")
    assert "VirtualApple" in doctor(wrapper)["emulated-x86"].summary
