"""What is refused before Ray is even imported."""

import socket
import subprocess
import sys

import pytest

from envlag.measure.cluster.link import linked
from envlag.measure.cluster.relay import own_variables
from envlag.model.errors import BadInput
from envlag.model.progress import Progress


def refusal(address, monkeypatch):
    monkeypatch.setattr(subprocess, "Popen", lambda *_, **__: pytest.fail("Ray would have been started"))
    with pytest.raises(BadInput) as raised, linked(address, Progress()):
        pass
    return str(raised.value)


@pytest.mark.parametrize("address", ["local", "head", "ray://head:10001", ":6379", "head:70000", "a b:1"])
def test_only_a_running_clusters_address_is_taken(address, monkeypatch):
    assert f"`--cluster` cannot be {address!r}" in refusal(address, monkeypatch)


def test_auto_does_not_start_a_cluster_by_way_of_a_variable(monkeypatch):
    monkeypatch.setenv("RAY_ADDRESS", "local")
    assert "RAY_ADDRESS" in refusal("auto", monkeypatch)


def test_an_address_that_does_not_answer_is_named(monkeypatch):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{deaf.getsockname()[1]}"
        assert f"No Ray cluster answers at {address}: Connection refused" in refusal(address, monkeypatch)


def test_without_the_extra_it_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "ray", None)
    assert "pip install ray" in refusal("auto", monkeypatch)


def test_envlags_own_process_does_not_import_ray():
    code = "import sys, envlag.jobs.compare.cluster, envlag.jobs.nightly.stages"
    code += "; print('ray' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"


def test_a_runner_gets_none_of_what_ray_set():
    own = {"PATH": "/bin", "ENVLAG_GPUS": "GPU-1", "HTTPS_PROXY": ""}
    rays = {"RAY_AUTH_TOKEN": "secret", "OMP_NUM_THREADS": "1", "CUDA_VISIBLE_DEVICES": ""}
    assert own_variables(own | rays) == own
