import sys

from envlag.measure.cluster.messages import Ask, Need
from envlag.measure.cluster.runner import offer
from envlag.model.environment import Environment, Existing, Limits
from envlag.model.host import Gpu
from envlag.model.lock import Lock
from envlag.runtimes import gpus
from envlag.runtimes.gpus import Installed


def test_a_host_refuses_what_it_lacks_and_says_what(tmp_path, monkeypatch):
    old_driver = Installed((Gpu(name="K80", uuid="GPU-1"),), "470.82.01", "11.4")
    monkeypatch.setattr(gpus, "installed", lambda: old_driver)

    def need(lock=None, **keys):
        return Need((Environment(**keys),), (lock,), "local")

    needs = {
        "fits": need(existing=Existing(kind="python", name=sys.executable)),
        "old CUDA": need(cuda="11.8", limits=Limits(gpus=1)),
        "new CUDA": need(cuda="12.6", limits=Limits(gpus=1)),
        "python": need(existing=Existing(kind="python", name=f"{tmp_path}/python")),
        "platform": need(Lock(platform="osx-other", python="3.11.0")),
        "mount": need(mounts={f"{tmp_path}/large": "/data"}),
    }
    refusals = offer(Ask(needs, frozenset({f"{tmp_path}/large"}))).refusals
    assert needs.keys() - refusals.keys() == {"fits", "old CUDA"}
    assert "470.82.01" in refusals["new CUDA"] and "osx-other" in refusals["platform"]
    assert f"{tmp_path}/python" in refusals["python"] and "too large to send" in refusals["mount"]
