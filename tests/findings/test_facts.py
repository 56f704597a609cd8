"""Findings from what a text states, and the edges of each rule."""

import pytest

from envlag import findings
from envlag.findings.facts import stated
from envlag.model.captured import CapturedHost
from envlag.model.environment import Environment
from envlag.model.finding import Facts, Finding
from envlag.model.trial import ProcessFacts, SeenLimits

GIB = 1024**3
GPU = {"gpus": ("T4",), "driver": "470.82.01"}


def ids(facts):
    return [finding.id for finding in findings.of_environment(facts)]


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ({}, []),
        ({"blas": "openblas", "pip": ("ray[rllib]==2.9.3", "protobuf", "/a/wheel.whl")}, []),
        ({"blas": "netlib"}, ["no-optimised-blas"]),
        ({"blas": "none"}, ["no-optimised-blas"]),
        ({"conda": ("libblas=3.9.0=5_h92ddd45_netlib",)}, ["no-optimised-blas"]),
        ({"blas": "pip", "env": {"OPENBLAS_CORETYPE": "Nehalem"}}, ["wrong-blas-kernel"]),
        ({"blas": "mkl", "env": {"OPENBLAS_CORETYPE": "Nehalem"}}, []),
        ({"env": {"OMP_NUM_THREADS": "8"}, "limits": {"cpus": 2}}, ["too-many-threads"]),
        ({"env": {"OMP_NUM_THREADS": "2"}, "limits": {"cpus": 1.5}}, []),
        ({"env": {"OMP_NUM_THREADS": "8"}}, []),
        ({"env": {"OMP_NUM_THREADS": "many"}, "limits": {"cores": 1}}, []),
        ({"pip": ("ray",), "limits": {"shm": GIB // 16}}, ["small-shm"]),
        ({"pip": ("ray",), "host": {"shm": 8 * GIB, "memory": 16 * GIB}}, []),
        (
            {"pip": ("protobuf",), "env": {"PROTOCOL_BUFFERS_PYTHON_IMPLEMENTATION": "python"}},
            ["pure-python-protobuf"],
        ),
        ({"env": {"PROTOCOL_BUFFERS_PYTHON_IMPLEMENTATION": "python"}}, []),
        ({"pip": ("torch==2.1.0+cpu",)}, []),
        ({"pip": ("torch==2.1.0+cpu",), "host": GPU}, ["cpu-only-framework"]),
        ({"pip": ("torch==2.1.0+cpu",), "host": GPU, "env": {"CUDA_VISIBLE_DEVICES": ""}}, []),
        ({"conda": ("pytorch=2.1.0=cpu_mkl_py311",), "host": GPU}, ["cpu-only-framework"]),
        ({"pip": ("tensorflow-cpu",), "host": GPU}, ["cpu-only-framework"]),
        ({"pip": ("jaxlib", "jax-cuda12-plugin"), "host": GPU}, []),
        ({"pip": ("torch==2.1.0+cu121",), "host": GPU}, ["old-driver"]),
        ({"pip": ("torch==2.1.0+cu118",), "host": GPU}, []),
        ({"pip": ("nvidia-cuda-runtime-cu12==12.1.105",), "host": GPU}, ["old-driver"]),
        ({"cuda": "12.6"}, []),
        ({"host": {"python_build": "unoptimised"}}, ["unoptimised-python"]),
        ({"host": {"python_build": "no-pgo"}}, ["python-without-pgo"]),
    ],
)
def test_a_text_gives_the_findings_that_it_allows(keys, expected):
    assert ids(stated(Environment(**keys))) == expected


def test_a_slow_product_alone_is_no_finding_and_a_fast_one_clears_a_file_name():
    assert not ids(Facts(blas=ProcessFacts(role="driver", blas="openblas"), gflops=0.5))
    assert not ids(Facts(blas=ProcessFacts(role="driver", blas="netlib"), gflops=40))


@pytest.mark.parametrize(
    ("kernel", "features", "wrong"),
    [
        ("Prescott", ("avx", "avx2"), True),
        ("Haswell", ("avx", "avx2", "avx512f"), False),
        ("Sandybridge", ("avx",), False),
        ("neoversen1", ("asimd",), False),
    ],
)
def test_the_kernel_that_openblas_picked_is_held_against_the_cpu(kernel, features, wrong):
    blas = ProcessFacts(role="driver", blas="pip", blas_kernel=kernel)
    assert bool(ids(Facts(blas=blas, host=CapturedHost(features=features)))) == wrong


def test_the_thread_fix_resets_the_variables_that_would_override_it():
    facts = Facts(variables={"MKL_NUM_THREADS": "64"}, limits=SeenLimits(cpus=3.5, cores=64))
    assert findings.of_environment(facts)[0].fix == "export OMP_NUM_THREADS=4 MKL_NUM_THREADS=4"


def test_a_finding_that_cells_share_is_listed_once():
    finding = Finding(id="throttled", summary="", fix="")
    merged = findings.merged([("a", "train", finding), ("b", "train", finding), ("a", "test", finding)])
    assert [each.label for each in merged] == ["throttled (train in a; b)", "throttled (test in a)"]
