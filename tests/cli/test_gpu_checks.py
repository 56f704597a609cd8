"""`doctor --gpu` with real runs, on a stub of the driver's library and a stand-in for torch."""

import json
import shutil
from importlib.metadata import packages_distributions
from pathlib import Path

import pytest

import envlag
from envlag.jobs.doctor.gpu_checks import Seen, judged
from envlag.model.trial import GpuUsage
from envlag.runtimes import gpus
from envlag.store.runs import RunFolder
from tasks import NOT_FOR_INTERPRETERS
from tests import stub_nvml
from tests.bare import PYTHON

IDS = ["identity", "readings", "isolation", "fall-back"]
IDS += ["queued-work", "sampling-cost", "planted-cause", "training"]


@pytest.fixture
def driver(tmp_path, monkeypatch):
    (folder := tmp_path / "driver").mkdir()
    for name, value in stub_nvml.variables(folder).items():
        monkeypatch.setenv(name, value)
    (folder / "libcuda.so.1").symlink_to("libnvidia-ml.so.1")
    monkeypatch.delenv("ENVLAG_GPUS", raising=False)
    return folder


@pytest.fixture
def with_torch(shell, driver, tmp_path):
    def flags(faults="", slowed_by="CUDA_LAUNCH_BLOCKING", cuda="11.4"):
        for folder in ("torch", "torch-2.9.dist-info"):
            (tmp_path / "site" / folder).mkdir(parents=True)
        shutil.copy(Path(__file__).with_name("stand_in_torch.py"), tmp_path / "site/torch/__init__.py")
        (tmp_path / "site/torch/version.py").write_text(f"cuda = {cuda!r}\n")
        (tmp_path / "site/torch-2.9.dist-info/METADATA").write_text("Name: torch\nVersion: 2.9\n")
        env = {"PYTHONPATH": tmp_path / "site", "DRIVER": driver, "FAULTS": faults, "SLOWED_BY": slowed_by}
        env = {name: str(value) for name, value in env.items()}
        return "doctor", "--gpu", "--env", shell.here("it.yaml", env=env, params={"seconds": 2.1})

    return flags


def said(answer, status):
    assert [check["id"] for check in answer["checks"]] == IDS
    return {check["id"]: check["detail"] for check in answer["checks"] if check["status"] == status}


def test_a_sound_card_passes_every_check_with_only_the_wheels_that_travel(shell, with_torch, tmp_path):
    absent = [
        name
        for name, of in packages_distributions().items()
        if of[0].replace("_", "-") in NOT_FOR_INTERPRETERS
    ]
    assert {"uv", "rattler", "docker", "IPython"} <= set(absent)
    (tmp_path / "sitecustomize.py").write_text(f"import sys; sys.modules.update(dict.fromkeys({absent}))")
    shell.variables["PYTHONPATH"] = str(tmp_path)
    answer = shell.json(*with_torch())
    passed = said(answer, "passed")
    assert list(passed) == IDS
    assert f"name Stub K80, UUID {stub_nvml.UUIDS[0]}, driver's CUDA 11.4, memory 12" in passed["identity"]
    assert "0% in a sleep and 95% in matrix products. Memory rose by 256" in passed["readings"]
    assert "CPU failed. One that opened the card first got `gpu-idle`" in passed["fall-back"]
    assert "among 10 variables, and `why` named CUDA_LAUNCH_BLOCKING in" in passed["planted-cause"]
    plans = [json.loads(Path(report).with_name("run.json").read_text()) for report in answer["reports"]]
    assert [(plan["task"], plan["runtime"]) for plan in plans] == [("run", "local"), ("why", "local")]


def test_each_check_fails_on_a_fault_of_its_own(shell, with_torch, driver):
    (driver / "cuda").write_text("12020")
    faults = "less-memory no-use sees-all seems-busy never-waits slow-driver always-gains"
    answer = shell.json(*with_torch(faults, slowed_by="NCCL_DEBUG"), code=3)
    failed = said(answer, "failed")
    assert list(failed) == IDS
    assert "driver's CUDA 11.4 against 12.2; memory 12" in failed["identity"]
    assert "0% in matrix products" in failed["readings"]
    assert "a CPU cell saw 2 and a GPU cell 2" in failed["isolation"]
    assert failed["fall-back"].endswith("opened the card first went unnoticed.")
    assert failed["queued-work"].startswith("A phase that queued 2000.000s")
    assert failed["sampling-cost"].startswith("Reading the card took")
    assert "`why` named NCCL_DEBUG in" in failed["planted-cause"]
    assert "0.10x for a dense network" in failed["training"]

    # The same launches prove nothing about use where the card is shared, or the driver gives no figure.
    folder = RunFolder(Path(answer["reports"][0]).parent)
    run = folder.load(folder.result())
    blind = {"busy": {}, "usage": [GpuUsage(at=1)]}
    for trace, outcome, reason in (
        ({"others": 1}, {}, "Another process"),
        (blind, {"gpu_busy": None}, "MIG"),
    ):
        trials = [
            each.but(
                outcome=each.outcome.but(gpus=[gpu.but(**trace) for gpu in each.outcome.gpus], **outcome)
            )
            for each in run.trials
        ]
        checks = judged(Seen(run.but(trials=trials), run.host.gpus[0], None))
        skipped = {check.id: check.detail for check in checks if check.status == "skipped"}
        assert list(skipped) == ["readings", "fall-back", "planted-cause"] and reason in skipped["readings"]


def test_a_torch_that_cannot_open_the_card_fails_with_its_own_error(shell, with_torch):
    out = " ".join(shell.run(*with_torch("blind"), code=3)[0].split())
    assert out.startswith("GPU checks: 7 failed, 1 skipped.")
    assert "torch sees no card" in out and "RuntimeError: No CUDA GPUs are available" in out


def test_without_a_torch_for_cuda_every_check_is_skipped(shell, with_torch):
    lacking = {"has no torch.": ("doctor", "--gpu", "--env", f"python:{PYTHON}")}
    for reason, words in (lacking | {"is not built for CUDA.": with_torch(cuda=None)}).items():
        assert [detail.endswith(reason) for detail in said(shell.json(*words), "skipped").values()] == [
            True
        ] * 8


def test_a_driver_that_does_not_answer_is_the_reason(shell, driver):
    (driver / "init").write_text(str(stub_nvml.DRIVER_NOT_LOADED))
    out, _ = shell.run("doctor", "--gpu", "--env", f"python:{PYTHON}")
    assert "GPU checks: 8 skipped." in out and out.count("Driver Not Loaded") == 1


def test_without_a_card_every_check_is_skipped(monkeypatch):
    monkeypatch.setattr(gpus, "installed", gpus.Installed)
    answer = envlag.doctor(f"python:{PYTHON}", gpu=True)
    assert said(answer.to_dict(), "skipped") == dict.fromkeys(IDS, "This host has no NVIDIA GPU.")
    assert answer.exit_code == 0 and "checks" not in envlag.doctor(f"python:{PYTHON}").to_dict()


def test_only_an_interpreter_can_be_checked(tmp_path):
    (tmp_path / "it.yaml").write_text("pip: [torch]")
    with pytest.raises(envlag.Error, match="checks an interpreter on this host"):
        envlag.doctor(tmp_path / "it.yaml", gpu=True)
