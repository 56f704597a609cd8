"""The real binding on a stub of the driver's library. A script plays the card by writing its figures."""

import json
import subprocess
import sys
import venv
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from types import SimpleNamespace

import pytest

from envlag.model import metrics
from envlag.model.environment import Environment, Limits
from envlag.model.host import Gpu
from envlag.model.scenario import Scenario
from envlag.model.trial import Outcome
from envlag.runtimes import gpus
from envlag.runtimes.docker.runtime import _limits as docker_limits
from envlag.store import bundled
from tests import real, stub_nvml
from tests.stub_nvml import DRIVER_NOT_LOADED, LOST, MISMATCH, NO_PERMISSION, NOT_SUPPORTED, UUIDS

MIB = 1024**2
SCRIPT = """
import os, time
from envlag_trial import fact, phase
def card(**figures):
    for name, value in figures.items():
        with open({folder!r} + "/new", "w") as file:
            file.write(str(value))
        os.replace({folder!r} + "/new", os.path.join({folder!r}, name))
fact("visible", os.environ.get("CUDA_VISIBLE_DEVICES"))
{body}
print("cost 1")
"""
LAUNCH = """
import json, sys
from pathlib import Path
from envlag.model.environment import Environment, Existing
from envlag.model.scenario import Scenario
from envlag.runtimes.local import LocalRuntime
from envlag.runtimes.trials import Ready
runtime, keys = LocalRuntime(), json.loads(sys.argv[1])
place = runtime.open(Existing(kind="python", name=keys.pop("python", sys.executable)))[0]
mix = keys.pop("is_mix", False)
ready = Ready(runtime, place, Environment(**{"limits": {"gpus": 1}} | keys), mix)
print(ready.launch(Scenario(name="it", folder=Path.cwd(), script="main.py"), 60).outcome.model_dump_json())
"""


class Host:
    def __init__(self, shell, folder):
        self.shell, self.folder = shell, folder

    def card(self, **figures):
        for name, value in figures.items():
            (self.folder / name).write_text(str(value))

    def script(self, body):
        return self.shell.write("main.py", SCRIPT.format(folder=str(self.folder), body=body))

    def launch(self, body, **keys):
        """In a process of its own, since the library is found as a process starts."""
        self.script(body)
        command = [sys.executable, "-B", "-c", LAUNCH, json.dumps(keys)]
        return Outcome.model_validate_json(subprocess.check_output(command, cwd=self.shell.folder))


@pytest.fixture
def host(shell, tmp_path, monkeypatch):
    (tmp_path / "driver").mkdir()
    for name, value in stub_nvml.variables(tmp_path / "driver").items():
        monkeypatch.setenv(name, value)
    monkeypatch.delenv("ENVLAG_GPUS", raising=False)
    return Host(shell, tmp_path / "driver")


def test_a_trial_records_its_own_card_phase_by_phase(host):
    host.card(busy1=99, processes1=3)
    outcome = host.launch(
        f"""
card(processes0=1, memory0={600 * MIB}, busy0=2)
with phase("sampling", work=1): time.sleep(1.6)
card(busy0=80, power0=140000, clocks0=0x24)
with phase("learning", work=1): time.sleep(1.6)
with phase("brief"): time.sleep(0.3)
card(processes0=0)
"""
    )
    (gpu,) = outcome.gpus
    assert (outcome.ending, outcome.facts["visible"], gpu.uuid, gpu.others) == ("done", UUIDS[0], UUIDS[0], 0)
    read = [
        metrics.number(outcome, name) for name in ("gpu:sampling", "gpu:learning", "gpu:brief", "gpu-memory")
    ]
    assert read == [0.02, 0.8, None, 500 * MIB]
    assert 0.02 < outcome.gpu_busy < 0.8 and 0 < gpu.throttled < 1
    assert {(30, ()), (140, ("heat", "power"))} <= {(point.power, point.throttled) for point in gpu.usage}


def test_each_figure_is_unavailable_on_its_own_and_never_zero(host):
    host.card(busy0=NOT_SUPPORTED, memory0=NO_PERMISSION, processes0=NO_PERMISSION, clocks0=NOT_SUPPORTED)
    outcome = host.launch("time.sleep(0.6)")
    (gpu,) = outcome.gpus
    assert (outcome.ending, outcome.gpu_busy, metrics.number(outcome, "gpu-memory")) == ("done", None, None)
    assert (gpu.throttled, gpu.others) == (None, None)
    assert {(p.busy, p.memory, p.power, p.throttled) for p in gpu.usage} == {(None, None, 30, None)}


def test_a_card_lost_in_mid_trial_leaves_a_gap_and_no_claim(host):
    host.card(busy0=40)
    outcome = host.launch(
        f"time.sleep(0.6); card(error0={LOST}); time.sleep(0.6); card(error0=0); time.sleep(0.6)"
    )
    assert (outcome.ending, outcome.gpu_busy) == ("done", 0.4)
    assert [busy for busy, _ in groupby(point.busy for point in outcome.gpus[0].usage)] == [0.4, None, 0.4]


@pytest.mark.parametrize(
    ("body", "keys", "evidence"),
    [
        ("", {}, "no process came onto the card"),
        ("card(processes0=1); fact('device', '/device:CPU:0')", {}, "its device as /device:CPU:0"),
        ("card(processes0=1)", {}, None),
        (f"card(memory0={400 * MIB})", {}, None),
        ("fact('device', 'cpu')", {"params": {"gpus": 0}}, None),
        ("", {"host": {"gpus": ["K80"]}}, None),
        ("", {"is_mix": True}, None),
    ],
)
def test_a_gpu_cell_that_ran_on_the_cpu_is_no_sample(host, body, keys, evidence):
    outcome = host.launch(f"{body}\ntime.sleep(0.5)", **keys)
    assert (outcome.value("time") is None) == bool(evidence)
    assert (evidence or "") in outcome.reason


@pytest.mark.parametrize(
    ("keys", "chosen", "visible"),
    [
        ({"limits": {}}, "", ""),
        ({"limits": {}, "env": {"CUDA_VISIBLE_DEVICES": "0"}}, "", ""),
        ({"env": {"CUDA_VISIBLE_DEVICES": "0,1"}}, "GPU-b", UUIDS[1]),
        ({"limits": {"gpus": 2}}, "GPU-b,GPU-a", f"{UUIDS[1]},{UUIDS[0]}"),
    ],
)
def test_a_local_trial_sees_only_the_gpus_that_it_was_given(host, monkeypatch, keys, chosen, visible):
    monkeypatch.setenv("ENVLAG_GPUS", chosen)
    assert host.launch("", **keys).facts["visible"] == visible


@pytest.mark.parametrize(
    ("instances", "allotted", "visible"),
    [
        (NOT_SUPPORTED, "1", UUIDS[1]),
        (NOT_SUPPORTED, UUIDS[1], UUIDS[1]),
        (0, None, UUIDS[1]),
        (2, None, "MIG-0"),
        (2, "MIG-1", "MIG-1"),
        (2, "1", UUIDS[1]),
    ],
)
def test_a_trial_gets_a_slurm_jobs_gpu_and_never_a_card_that_mig_has_split(
    host, monkeypatch, instances, allotted, visible
):
    host.card(mig0=instances)
    if allotted:
        monkeypatch.setenv("SLURM_JOB_ID", "7")
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", allotted)
    assert host.launch("").facts["visible"] == visible


def test_a_slurm_job_that_asked_for_no_gpu_takes_none(host, shell, monkeypatch):
    monkeypatch.setenv("SLURM_JOB_ID", "7")
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    matrix = {"environment": {"limits": {"gpus": 1}}, "scenarios": ["numpy-kernels"]}
    said = shell.run("run", "--matrix", shell.write("m.yaml", matrix), "--runtime", "local", code=2)[1]
    assert "this Slurm job has none" in said


@pytest.mark.engine
@pytest.mark.packages
def test_an_engine_that_cannot_give_the_gpu_says_so(monkeypatch, tmp_path):
    ready = real.bundled("blas", "openblas")[0]
    monkeypatch.setattr(gpus, "usable", lambda: (Gpu(name="K80", uuid=UUIDS[0]),))
    with_gpu = replace(ready, environment=Environment(limits=Limits(gpus=1)))
    outcome = with_gpu.launch(Scenario(name="it", folder=tmp_path, module="this"), 60).outcome
    assert outcome.reason.startswith("Docker could not give it a GPU")


def test_docker_is_asked_for_gpus_by_uuid(monkeypatch):
    monkeypatch.setattr(gpus, "usable", lambda: tuple(Gpu(name="K80", uuid=uuid) for uuid in UUIDS))
    engine = SimpleNamespace(info={"MemTotal": 2}, is_podman=False)
    (request,) = docker_limits(Limits(gpus=1), engine)["device_requests"]
    assert (request["DeviceIDs"], request["Count"], request["Capabilities"]) == ([UUIDS[0]], 0, [["gpu"]])
    assert "device_requests" not in docker_limits(Limits(), engine)


def test_a_shared_and_throttled_card_is_said_beside_the_verdict(host, shell):
    host.card(processes0=1, clocks0=0x20, busy0=70, power0=NOT_SUPPORTED)
    script = host.script("card(processes0=2); time.sleep(0.35); card(processes0=1)")
    sides = "--baseline", shell.here("cpu.yaml"), "--candidate", shell.here("gpu.yaml", limits={"gpus": 1})
    out, _ = shell.run("compare", *sides, "--scenario", script, "--cost", r"cost (\d)", "--budget", "6s")
    out = " ".join(out.split())
    assert "The GPU was shared" in out and "The GPU was throttled: by heat" in out
    page = Path(shell.folder, out.rpartition("Report: ")[2].strip()).read_text()
    parts = "2 x Stub K80 with 12", "driver 470.82.01", "peak 70%", "shared with 1 other", "gpu: unavailable"
    assert [part for part in parts if part not in page] == []


@pytest.mark.parametrize(
    ("keys", "init", "reason"),
    [
        ({"cuda": "12.6"}, 0, "CUDA 12.6 needs driver 525 or later, and this host's is 470.82.01"),
        ({"limits": {"gpus": 3}}, 0, "`gpus: 3`, and this host has 2"),
        ({}, DRIVER_NOT_LOADED, "driver says: Driver Not Loaded"),
        ({}, MISMATCH, "version mismatch"),
    ],
)
def test_what_the_host_lacks_is_named_before_anything_is_fetched(host, shell, keys, init, reason):
    host.card(init=init)
    # Locking would fail with another message, as there is no such channel.
    environment = {"channels": [(host.folder / "none").as_uri()], "limits": {"gpus": 1}} | keys
    shell.write("m.yaml", {"environment": environment, "scenarios": ["network-training"]})
    assert reason in " ".join(shell.run("run", "--matrix", "m.yaml", "--runtime", "local", code=2)[1].split())


def test_the_bundled_cuda_cells_that_the_driver_cannot_run_are_skipped(host, shell):
    answer = shell.json("plan", "--matrix", "cuda", "--runtime", "local")
    assert {each["name"]: "or later" in each["reason"] for each in answer["skipped"]} == {
        "cuda=12.6": True,
        "cuda=13.0": True,
    }


@pytest.mark.parametrize(
    ("capability", "skipped"), [(8, ["real-one", "real-eighth"]), (7, []), (NOT_SUPPORTED, [])]
)
def test_cells_that_train_with_cuda_10_are_skipped_on_ampere(host, shell, capability, skipped):
    host.card(capability0=capability)
    matrix = bundled.THREADS / "tune-with-gpus/matrix.yaml"
    answer = shell.json("plan", "--matrix", matrix, "--only", "real-*", "--runtime", "local")
    assert [each["name"] for each in answer["skipped"]] == skipped
    assert all("no kernels for Ampere" in each["reason"] for each in answer["skipped"])


def test_a_build_alone_takes_no_gpu(shell):
    shell.here("many.yaml", limits={"gpus": 99})
    assert shell.json("build", "--env", "many.yaml")["skipped"] == []


def test_an_unknown_uuid_is_bad_input(host, shell, monkeypatch):
    monkeypatch.setenv("ENVLAG_GPUS", "GPU-c")
    assert UUIDS[0] in shell.run("plan", "--matrix", "cuda", "--runtime", "local", code=2)[1]


def test_a_built_gpu_cell_shows_tensorflow_the_cuda_from_conda(host, tmp_path):
    venv.create(prefix := tmp_path / "built", symlinks=True)
    python = str(prefix / "bin/python")

    def finds_it(**keys):
        outcome = host.launch('fact("path", os.environ.get("LD_LIBRARY_PATH", ""))', python=python, **keys)
        return str(prefix / "lib") in outcome.facts["path"].split(":")

    (prefix / "lib/libcudart.so.11.0").touch()
    assert not finds_it()
    (next(prefix.glob("lib/*/site-packages")) / "tensorflow").mkdir()
    assert finds_it()
    assert not finds_it(limits={"gpus": 0})
    assert not finds_it(existing={"kind": "python", "name": python})


def test_advise_gives_its_own_reason_for_dropping_a_gpu_that_went_unused(host):
    words = "--env", host.shell.here("it.yaml"), "--scenario", host.script('fact("device", "cpu")')
    answer = host.shell.json("advise", *words, "--cost", "cost (.+)", "--keep", "threads")
    (dropped,) = filter(None, (each["dropped"] for each in answer["tried"]))
    assert "ran on the CPU" in dropped and "last line" not in dropped


def test_a_claim_about_use_is_not_decided_on_a_shared_card(host):
    host.card(busy0=60, processes0=1)
    script = host.script('fact("device", "cuda:0")\nwith phase("work", work=1): time.sleep(0.3)')
    environment = {"existing": f"python:{sys.executable}", "limits": {"gpus": 1}}
    host.shell.write("matrix.yaml", {"environment": environment, "scenarios": [{"script": script}]})
    common = {"says": "It is idle.", "reported": "idle", "scenario": "main", "cell": "default"}
    ranges = {"gpu": "5%", "gpu:work": "7%", "gpu-memory": "1g"}
    claims = [common | {"id": str(n), "metric": m, "at_most": ranges[m]} for n, m in enumerate(ranges)]
    host.shell.write("thread.yaml", {"format": 1, "source": "example.org", "claims": claims})
    out, _ = host.shell.run("repro", "--thread", ".")
    assert "not_reproduced" not in out and "shared its GPU" in out
    assert "at most 7%" in out and "at most 1.0 GiB" in out
