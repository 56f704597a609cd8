import sys
from datetime import date

import pytest

from envlag.guest import survey
from envlag.locking import cuda_builds
from envlag.model.errors import BuildFailed, Unsolvable
from envlag.model.lock import CondaPackage, Lock
from envlag.model.survey import Distribution, Survey
from envlag.runtimes.surveys import check
from tests.locking.servers import Server
from tests.locking.test_locks import lock

pytestmark = pytest.mark.slow(seconds=0.5)  # each starts a solver


@pytest.fixture
def channel(mirror):
    for version in ("11.8", "12.0", "12.4", "12.6", "13.0"):
        mirror.conda("cuda-version", version)
    for version, cuda in (("1.8", "11.8"), ("1.9", "12.6"), ("2.0", "12.0")):
        needs = ["python", "__cuda", f"cuda-version >={cuda},<{int(float(cuda)) + 1}"]
        mirror.conda("pytorch", version, f"cuda{cuda.replace('.', '')}_py311", needs, "torch")
    return mirror


@pytest.fixture
def index(channel):
    runtimes = {"-cu11": ["11.8.89"], "-cu12": ["12.4.127", "12.6.77"], "": ["13.0.96"]}
    for suffix, versions in runtimes.items():
        for version in versions:
            channel.pypi(f"nvidia-cuda-runtime{suffix}", version)
    channel.pypi("torch", "1.0")
    channel.pypi("torch", "2.6", ["nvidia-cuda-runtime-cu12==12.4.127"])
    channel.pypi("torch", "2.7", ["nvidia-cuda-runtime-cu12==12.6.77"])
    channel.pypi("torch", "2.11", ["nvidia-cuda-runtime==13.0.96"])
    return channel


@pytest.mark.parametrize(("cuda", "version"), [("12.6", "1.9"), ("11.8", "1.8"), ("12", "2.0")])
def test_conda_takes_the_build_for_that_cuda_over_any_newer_one(channel, cuda, version):
    found = lock(cuda=cuda, conda=("pytorch",))
    assert (found.distributions, found.notes) == ({"torch": version}, ())


def test_a_build_for_an_earlier_minor_release_is_noted(channel):
    assert lock(cuda="12.4", conda=("pytorch",)).notes == (
        "torch is built for CUDA 12.0, and runs on the libraries of 12.4.",
    )


@pytest.mark.parametrize(("cuda", "spec"), [("13.0", "pytorch"), ("12.6", "pytorch=2.1")])
def test_conda_never_falls_back_to_the_cpu_build(channel, cuda, spec):
    with pytest.raises(
        Unsolvable, match=rf"No conda build of pytorch for CUDA {cuda}.*11.8 \(up to pytorch 1.8"
    ):
        lock(cuda=cuda, conda=(spec,))


def test_before_cuda_version_existed_the_toolkit_is_pinned(mirror):
    mirror.conda("cudatoolkit", "11.2.2")
    mirror.conda("cudatoolkit", "11.7.0")
    mirror.conda("pytorch", "1.11", "cuda112py39", ["python", "cudatoolkit >=11.2,<12"], "torch")
    found = lock(cuda="11.2", as_of=date(2022, 7, 1), conda=("pytorch",))
    assert {("cudatoolkit", "11.2.2"), ("pytorch", "1.11")} <= {(p.name, p.version) for p in found.conda}


def test_a_cpu_build_that_was_asked_for_is_noted(channel):
    assert "torch is a CPU build" in lock(cuda="12.6", conda=("pytorch=*=cpu*",)).notes[0]


@pytest.mark.parametrize(("cuda", "version"), [("12.4", "2.6"), ("12", "2.7"), ("13.0", "2.11")])
def test_pip_goes_back_to_the_release_for_that_cuda(index, cuda, version):
    assert lock(cuda=cuda, pip=("torch",)).distributions["torch"] == version


@pytest.mark.parametrize(
    ("cuda", "wanted", "built"), [("11.8", "torch", "13.0"), ("12.6", "torch==2.6", "12.4")]
)
def test_pip_says_where_no_wheel_exists(index, cuda, wanted, built):
    with pytest.raises(Unsolvable, match=f"No wheels of torch for CUDA {cuda}.*is built for CUDA {built}"):
        lock(cuda=cuda, pip=(wanted,))


def test_an_index_like_pytorchs_own_supplies_other_builds(index):
    own = Server()
    own.pypi("torch", "2.7+cu118", ["nvidia-cuda-runtime-cu11==11.8.89"])
    try:
        found = lock(cuda="11.8", pip=("torch",), indexes=(f"{own.address}/simple",))
    finally:
        own.shutdown()
        own.server_close()
    assert (found.distributions["torch"], cuda_builds.of_lock(found)) == ("2.7+cu118", {"torch": "11.8"})


def test_tensorflows_wheel_gets_its_libraries(index):
    index.pypi("tensorflow", "2.17", ['nvidia-cuda-runtime-cu12==12.4.127; extra == "and-cuda"'])
    assert lock(pip=("tensorflow",)).distributions.keys() == {"tensorflow"}
    assert "nvidia-cuda-runtime-cu12" in lock(cuda="12.4", pip=("tensorflow",)).distributions
    with pytest.raises(Unsolvable, match="No wheels of tensorflow for CUDA 13"):
        lock(cuda="13.0", pip=("tensorflow",))


@pytest.mark.parametrize(
    ("build", "cuda", "reported", "complaint"),
    [
        ("cuda126_mkl", "12.6", {"cuda": "12.6", "tensorflow_cuda": "12.5"}, None),
        ("cuda120_py311", "12.6", {"cuda": "12.0"}, None),
        ("cpu_mkl", "12.6", {}, None),
        ("cuda126_mkl", "12.6", {"cuda": "12.1"}, "torch was built for CUDA 12.1"),
        ("cuda126_mkl", "12", {}, "torch was built for the CPU alone"),
        ("cuda126_mkl", "12", {"cuda": "12.6", "tensorflow_cuda": "cpu"}, "tensorflow was built for the CPU"),
        (
            "cuda126_mkl",
            "12",
            {"cuda": "12.6", "tensorflow_cuda": "11.8"},
            "tensorflow was built for CUDA 11.8",
        ),
    ],
)
def test_a_build_is_checked_against_what_the_frameworks_report(build, cuda, reported, complaint):
    torch = CondaPackage(name="pytorch", version="2", build=build, provides={"torch": "2"})
    locked = Lock(platform="linux-64", python="3.11.2", cuda=cuda, conda=(torch,))
    held = {"torch": Distribution(version="2")}
    found = Survey(python="3.11.2", system="Linux", machine="x86_64", distributions=held, **reported)
    if complaint:
        with pytest.raises(BuildFailed, match=complaint):
            check(found, locked)
    else:
        check(found, locked)


@pytest.mark.parametrize(
    ("info", "expected"),
    [
        (
            "build_info = collections.OrderedDict([('cuda_version', '12.5.1'), ('is_cuda_build', True)])",
            "12.5",
        ),
        ("build_info = {'cuda_version': '11.2', 'cudnn_version': '8', 'is_cuda_build': True}", "11.2"),
        ("build_info = collections.OrderedDict([('is_cuda_build', False), ('is_rocm_build', False)])", "cpu"),
        ("build_info = collections.OrderedDict([('is_cuda_build', True), ('is_rocm_build', False)])", None),
    ],
)
def test_tensorflow_is_asked_for_its_cuda_without_importing_it(tmp_path, monkeypatch, info, expected):
    (tmp_path / "tensorflow/python/platform").mkdir(parents=True)
    (tmp_path / "tensorflow/python/platform/build_info.py").write_text(info)
    monkeypatch.setattr(sys, "path", [str(tmp_path)])
    assert survey.contents()["tensorflow_cuda"] == expected
