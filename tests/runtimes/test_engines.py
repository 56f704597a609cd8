"""Which engine is taken, and what each kind of engine is asked for."""

import json
import os
import platform
import subprocess
import sys
from collections import namedtuple
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest
from docker import APIClient

from envlag.model.environment import Environment, Existing, Limits
from envlag.model.errors import BadInput, BuildFailed, CannotRunHere, EngineLost
from envlag.model.host import Gpu
from envlag.model.scenario import Scenario
from envlag.runtimes import apptainer, choice, gpus
from envlag.runtimes.docker import podman
from envlag.runtimes.docker.engine import Engine
from envlag.runtimes.docker.runtime import DockerRuntime
from envlag.store import cache
from tests import real
from tests.stub_nvml import UUIDS

ALL = "docker podman apptainer"
SIDES = {
    "built": Environment(),
    "image": Environment(existing=Existing(kind="image", name="example.org/a:1")),
    "sif": Environment(existing=Existing(kind="image", name="/a.sif")),
    "python": Environment(existing=Existing(kind="python", name="/python")),
}


def only(monkeypatch, answering):
    def connect(name):
        if name not in f"{answering} local":
            raise EngineLost(f"No {name}.", "Start it.")
        return namedtuple("Runtime", "name notices")(name, ())

    monkeypatch.setattr(choice, "connect", connect)


def run(ready, folder, code):
    (folder / "script").mkdir(exist_ok=True)
    (folder / "script/main.py").write_text(code)
    return ready.launch(Scenario(name="it", folder=folder / "script", script="main.py"), 60)


@pytest.fixture
def cards(monkeypatch):
    found = gpus.Installed(tuple(Gpu(name="K80", uuid=uuid) for uuid in UUIDS), numbers=(0, 1))
    monkeypatch.setattr(gpus, "installed", lambda: found)
    for name in ("ENVLAG_GPUS", "SLURM_JOB_ID"):
        monkeypatch.delenv(name, raising=False)


@pytest.mark.parametrize(
    ("answering", "asked", "sides", "taken"),
    [
        (ALL, None, "built image", "docker docker"),
        ("podman apptainer", None, "built image", "podman podman"),
        ("apptainer", None, "built", "apptainer"),
        ("", None, "built", "local"),
        (ALL, "podman", "image built", "podman podman"),
        (ALL, "apptainer", "image built", "docker apptainer"),
        (ALL, None, "sif built", "apptainer apptainer"),
        (ALL, None, "python built", "local local"),
        (ALL, "docker", "python built", "local docker"),
        ("", "docker", "python python", "local local"),
    ],
)
def test_the_best_runtime_that_answers_is_taken(monkeypatch, answering, asked, sides, taken):
    only(monkeypatch, answering)
    environments = [SIDES[side] for side in sides.split()]
    runtimes = choice.Runtimes(asked, environments)
    assert [runtimes.of(each).name for each in environments] == taken.split()
    assert ("one more difference" in "".join(runtimes.notices)) == (len(set(taken.split())) > 1)


@pytest.mark.parametrize(("asked", "side"), [("podman", "built"), (None, "image"), (None, "sif")])
def test_a_runtime_that_is_needed_is_never_replaced(monkeypatch, asked, side):
    only(monkeypatch, "")
    with pytest.raises(BadInput, match=r"No podman|No apptainer"):
        choice.Runtimes(asked, [SIDES[side]])


def test_an_engine_on_another_host_is_refused_as_that(monkeypatch):
    api = SimpleNamespace(base_url="https://example.org:2376", info=lambda: {"KernelVersion": "other"})
    monkeypatch.setattr("docker.from_env", lambda timeout: SimpleNamespace(api=api))
    for address in ("tcp://example.org:2376", "ssh://example.org"):
        monkeypatch.setenv("DOCKER_HOST", address)
        with pytest.raises(EngineLost, match="on another host"):
            Engine()


@pytest.mark.engine
@pytest.mark.filterwarnings("ignore:docker-credential")
def test_a_missing_credential_helper_stops_only_a_pull(tmp_path, monkeypatch):
    (tmp_path / "config.json").write_text('{"credsStore": "absent"}')
    monkeypatch.setenv("DOCKER_CONFIG", str(tmp_path))
    engine, tag = Engine(), f"example.org/helper:{os.getpid()}"
    engine.build("layer.Dockerfile", tag, {"Dockerfile": b"FROM scratch\nLABEL a=b"})
    assert engine.image(tag) and engine.remove(tag)
    monkeypatch.setattr(engine.api, "_post", None)  # so that nothing is sent, whatever the SDK does
    with pytest.raises(BuildFailed, match=r"credential helper failed.*absent"):
        engine.pull(tag)


@pytest.mark.engine
def test_an_engine_in_a_virtual_machine_mounts_from_the_cache_and_is_the_host_on_record(
    tmp_path, monkeypatch
):
    ready, info, seen = real.bundled("blas", "openblas")[0], APIClient.info, []
    other = {"KernelVersion": "other", "NCPU": 1, "MemTotal": 2**31}
    other["SecurityOptions"] = [*ready.runtime.engine.info["SecurityOptions"], "name=selinux", "name=userns"]
    monkeypatch.setattr(APIClient, "info", lambda api: info(api) | other)
    runtimes = choice.Runtimes("docker", [Environment()])
    api, start = runtimes.builder.engine.api, APIClient.start
    monkeypatch.setattr(api, "start", lambda it: (seen.append(api.inspect_container(it)), start(api, it)))
    assert run(replace(ready, runtime=runtimes.builder), tmp_path, "").outcome.limits.shm == 2**30
    assert (runtimes.host().cores, runtimes.host().memory) == (1, 2**31)
    sources = {Path(mount["Source"]) for mount in seen[0]["Mounts"]}
    assert {path for path in sources if not path.is_relative_to(cache.root())} == {tmp_path / "script"}
    assert (seen[0]["HostConfig"]["SecurityOpt"], seen[0]["HostConfig"]["UsernsMode"]) == (
        ["label=disable"],
        "host",
    )


@pytest.mark.engine
@pytest.mark.usefixtures("cards")
def test_a_container_is_kept_to_its_gpu_by_the_variable_too():
    runtime = DockerRuntime()
    assert runtime.confining(Environment(limits=Limits(gpus=1))) == {"CUDA_VISIBLE_DEVICES": UUIDS[0]}
    assert runtime.confining(Environment()) == {}


@pytest.mark.parametrize("runtime", [real.PODMAN])
@pytest.mark.usefixtures("cards")
def test_podman_gives_the_gpu_that_its_cdi_file_names_or_says_why_not(runtime, tmp_path, monkeypatch):
    one = Environment(limits=Limits(gpus=1), params={"gpus": 0})
    ready = replace(real.bundled("blas", "openblas", runtime)[0], environment=one)
    if (version := tuple(map(int, ready.runtime.engine.info["ServerVersion"].split(".")[:2]))) < (5, 4):
        with pytest.raises(CannotRunHere, match="without its GPUs"):
            ready.runtime.admit(one)
    if version < (5, 8):
        return  # an older one may read CDI files only from the system's folders
    assert run(ready, tmp_path, "").outcome.reason.startswith("Podman could not give it a GPU")
    devices = [{"name": uuid, "containerEdits": {"env": [f"GIVEN={uuid}"]}} for uuid in UUIDS]
    (tmp_path / "gpus.json").write_text(
        json.dumps({"cdiVersion": "0.5.0", "kind": "nvidia.com/gpu", "devices": devices})
    )
    monkeypatch.setattr(podman, "_SETTINGS", f"{podman._SETTINGS}[engine]\ncdi_spec_dirs = ['{tmp_path}']")
    monkeypatch.setattr(podman, "_service", podman._service.__wrapped__)
    code = "import os; print(os.environ['GIVEN'], os.environ['CUDA_VISIBLE_DEVICES'])"
    assert run(replace(ready, runtime=podman.PodmanRuntime()), tmp_path, code).log.split() == [UUIDS[0]] * 2


@pytest.mark.parametrize("runtime", [real.PODMAN, real.APPTAINER])
def test_a_proxys_password_reaches_no_trial(runtime, tmp_path, monkeypatch):
    ready = real.bundled("blas", "openblas", runtime)[0]
    monkeypatch.setenv("FTP_PROXY", "http://me:secret@example.org")
    monkeypatch.setattr(podman, "_service", podman._service.__wrapped__)
    log = run(replace(ready, runtime=choice.connect(runtime)), tmp_path, "import os; print(os.environ)").log
    assert "PATH" in log and "secret" not in log


@pytest.mark.parametrize("runtime", [real.PODMAN])
def test_podmans_service_ends_when_envlag_is_killed(runtime):
    code = "from envlag.runtimes.docker import podman; print(podman._service(), flush=True); input()"
    with subprocess.Popen([sys.executable, "-c", code], stdin=-1, stdout=-1, text=True) as envlag:
        envlag.stdout.readline()
        started = psutil.Process(envlag.pid).children(recursive=True)
        services = [each for each in started if "service" in each.cmdline()]
        envlag.kill()
    assert services
    assert all(each.status() == psutil.STATUS_ZOMBIE for each in psutil.wait_procs(services, 20)[1])


@pytest.mark.parametrize("runtime", [real.APPTAINER])
@pytest.mark.usefixtures("cards")
def test_apptainer_brings_the_driver_in_for_a_gpu_cell_alone(runtime, tmp_path, monkeypatch):
    ready, commands, spawned = real.bundled("blas", "openblas", runtime)[0], [], apptainer.spawned
    monkeypatch.setattr(apptainer, "spawned", lambda *given: commands.append(given[0]) or spawned(*given))
    one = Environment(limits=Limits(gpus=1), params={"gpus": 0}, env={"LD_LIBRARY_PATH": "/own"})
    code = "import os; print(os.environ['CUDA_VISIBLE_DEVICES'], os.getenv('LD_LIBRARY_PATH'))"
    assert (
        run(replace(ready, environment=one), tmp_path, code).log == f"{UUIDS[0]} /own:/.singularity.d/libs\n"
    )
    assert run(ready, tmp_path, code).log.startswith(" ")
    assert ["--nv" in command for command in commands] == [True, False]


@pytest.mark.parametrize("runtime", [real.APPTAINER])
def test_apptainer_says_so_where_it_may_not_close_the_network(runtime, monkeypatch):
    assert choice.connect(runtime).notices == ()
    monkeypatch.setattr(apptainer, "_OFFLINE", ("--net", "--network=refused"))
    assert "can reach the network" in choice.connect(runtime).notices[0]


@pytest.mark.slow(seconds=20)
@pytest.mark.parametrize("runtime", ["local", real.APPTAINER])
@pytest.mark.packages
def test_what_was_built_with_a_network_is_measured_without_one(runtime, tmp_path):
    offline = ["unshare", "--net", *["--map-current-user"] * bool(os.getuid())]
    if platform.system() != "Linux" or subprocess.call([*offline, "true"]):
        pytest.skip("this host allows no namespaces")
    (tmp_path / "main.py").write_text("import numpy; print('cost 1')")
    flags = ["--matrix", "blas", "--only", "netlib", "--runtime", runtime, "--json"]
    subprocess.run([sys.executable, "-m", "envlag", "build", *flags], check=True)
    measure = [sys.executable, "-m", "envlag", "run", *flags, "--scenario", "main.py", "--budget", "1s"]
    answer = json.loads(subprocess.run([*offline, *measure], cwd=tmp_path, stdout=-1).stdout)
    assert (answer["runtime"], [each["candidate"] for each in answer["comparisons"]]) == (runtime, ["netlib"])
