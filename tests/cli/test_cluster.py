"""One real Ray cluster: the host `gpu`, and `plain` with two nodes. The last tests kill them."""

import json
import os
import signal
import subprocess
import time
import zipfile
from importlib.util import find_spec
from pathlib import Path

import psutil
import pytest
import yaml

from benchmarks import nodes
from envlag.locking.locks import lock_for
from envlag.measure.cluster.parcels import MOST_BYTES
from envlag.runtimes.docker.containers import CONTAINER_LABEL
from envlag.stats.verdict import judge
from envlag.store.runs import RunFolder
from tests import real, stub_nvml
from tests.bare import PYTHON
from tests.cli.conftest import COMMAND

pytestmark = [
    pytest.mark.slow(seconds=20),
    pytest.mark.skipif(not find_spec("ray"), reason="Ray has no wheel for this Python"),
]
NODES = ("gpu", "plain", "plain-too")
# Every cost is ten times as high on one host, so that samples which were mixed would give a wrong ratio.
SCRIPT = """
import os, pathlib, random, time
import envlag_trial
from beside import signs
envlag_trial.fact("device", "cuda")  # the cards are stubs, on which nothing can run
host, cost = open(os.environ["HOST"]).read(), os.environ["COST"]
print("host", host, dict(os.environ))
with open(f"{signs}/launches-{cost}", "a") as launches:
    print(host, file=launches)
while os.path.exists(f"{signs}/hold-{cost}") and open(f"{signs}/launches-{cost}").read().count("\\n") > 2:
    pathlib.Path(f"{signs}/held-{cost}-{host}").touch()
    time.sleep(0.1)
print("cost", float(cost) * (10 if host == "gpu" else 1) * random.uniform(1, 1.01))
"""


@pytest.fixture(scope="module")
def cluster():
    try:
        with nodes.cluster() as running:
            running.join("gpu", variables=stub_nvml.variables(running.folder))
            running.join("plain")
            running.join("plain-too", host="plain")
            yield running
            processes = running.processes("head") + running.processes("gpu")
    except nodes.NoNamespace as error:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"no network namespace for Ray: {error}")
    assert not psutil.wait_procs(processes, timeout=30)[1]


class Driver:
    """A user on the head, in a folder that no node can see."""

    def __init__(self, cluster, name):
        self.cluster, self.folder, self.signs = cluster, cluster.users / f"{name} ü", cluster.folder / name
        self.folder.mkdir()
        self.signs.mkdir()
        (self.folder / "work.py").write_text(SCRIPT)
        (self.folder / "beside.py").write_text(f"signs = {str(self.signs)!r}")

    def matrix(self, axes, **environment):
        here = {"existing": f"python:{PYTHON}", "env": {"HOST": f"{self.cluster.users}/host"}}
        scenario = {"script": "work.py", "name": "work", "cost": r"cost (\S+)"}
        content = {"environment": here | environment, "axes": axes, "scenarios": [scenario]}
        (self.folder / "m.yaml").write_text(yaml.safe_dump(content, sort_keys=False))

    def start(self, *words, cluster=nodes.ADDRESS):
        command = [*COMMAND, *words, "--json", *(["--cluster", cluster] if cluster else [])]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return self.cluster.popen(command, self.folder, {"ENVLAG_RESULTS": "results"}, **pipes)

    def end(self, process, code=0):
        out, err = process.communicate(timeout=600)
        assert process.returncode == code and "Traceback" not in err, out + err
        return json.loads(out), err

    def run(self, *words, code=0, **options):
        return self.end(self.start(*words, **options), code)

    @staticmethod
    def until(process, found):
        while not (answer := found()):
            assert process.poll() is None, process.communicate()
            time.sleep(0.1)
        return answer

    def held(self, process, cost):
        """The host that has taken a sample of this cost, and now waits in the next launch."""
        return self.until(process, lambda: [*self.signs.glob(f"held-{cost}-*")])[0].name.split("-")[2]


@pytest.fixture
def driver(cluster, tmp_path):
    return Driver(cluster, tmp_path.name)


def words_of(process):
    try:
        return process.cmdline()
    except psutil.NoSuchProcess:
        return []


def hosts_in(folder):
    return {log.read_text().split()[1] for log in Path(folder).rglob("trials/*.log")}


def test_each_comparison_is_measured_on_one_able_host_and_comes_back(driver):
    (driver.folder / "data").mkdir()
    (driver.folder / "data/three").write_text("3")
    (driver.folder / "work.py").write_text(f"assert open('/given/three').read() == '3'\n{SCRIPT}")
    driver.matrix({"limits.gpus": [0, 1, 5, 6, 7, 8], "env.COST": [1, 2]}, mounts={"./data": "/given"})
    only = ("--only", "*COST=2")
    answer, _ = driver.run("run", "--matrix", "m.yaml", *only, "--fail-on", "slower", code=4)

    compared = answer["comparisons"]
    assert [round(each["ratio"]) for each in compared] == [2, 2]
    assert [each["host"] for each in compared] == ["plain", "gpu"]
    assert answer["hosts"] == ["gpu", "plain"] and answer["runtime"] == "local" and not answer["failed"]
    assert len(answer["skipped"]) == 4
    assert "On gpu: It asks for `gpus: 5`, and this host has 2." in answer["skipped"][0]["reason"]
    assert answer["launches"] == len([*Path(answer["run_dir"]).rglob("trials/*.json")])
    for each in compared:
        folder = RunFolder(Path(each["run_dir"]))
        assert hosts_in(folder.path) == {each["host"]}
        assert folder.plan().matrix.scenarios[0].folder == driver.folder
        assert each["confidence"] == judge([(1, 2), (1, 2.01), (1, 2.02)], comparisons=6).confidence
    logs = "".join(log.read_text() for log in Path(answer["run_dir"]).rglob("trials/*.log"))
    assert "'RAY_" not in logs and "'OMP_" not in logs and stub_nvml.UUIDS[0] in logs

    Path(answer["report"]).unlink()
    assert driver.run("report", cluster="")[0] == answer
    assert 'href="parts/001/report.html"' in Path(answer["report"]).read_text()
    assert driver.run("report", "--run", compared[0]["run_dir"], cluster="")[0]["launches"] >= 8
    refused, _ = driver.run("run", "--resume", answer["run_dir"], cluster="", code=2)
    assert "was run on a cluster" in refused["error"]


def test_two_nodes_on_one_host_take_turns_and_a_killed_driver_ends_its_trials(driver):
    driver.matrix({"env.COST": [1, 2, 3, 4]})
    for cost in (2, 3, 4):
        (driver.signs / f"hold-{cost}").touch()
    process = driver.start("run", "--matrix", "m.yaml")
    driver.until(process, lambda: len([*driver.signs.glob("held-*")]) == 2)
    on_nodes = [each for name in NODES for each in driver.cluster.processes(name)]
    trials = [each for each in on_nodes if "./work.py" in words_of(each)]
    psutil.Process(process.pid).children()[0].kill()
    begun = [line.split()[0] for line in process.communicate()[1].splitlines() if " begins " in line]
    assert sorted(begun) == ["gpu", "plain"] and len(trials) == 2
    assert not psutil.wait_procs(trials, timeout=120)[1]


def test_nodes_without_this_envlag_are_named(driver):
    changes = {name: driver.cluster.path(name) / "sitecustomize.py" for name in NODES}
    for name, file in changes.items():
        other = "import importlib.metadata as m; m.version = lambda name, v=m.version: "
        other += "'0.0.9' if name == 'envlag' else v(name)"
        file.write_text(other if name == "gpu" else "import sys; sys.modules['envlag'] = None")
    driver.matrix({"env.COST": [1, 2]})
    try:
        answer, _ = driver.run("run", "--matrix", "m.yaml", code=2)
    finally:
        for file in changes.values():
            file.unlink()
    first, gpu, plain = answer["error"].splitlines()
    assert first == "No node of the cluster can run this envlag." and not (driver.folder / "results").exists()
    assert gpu.startswith("gpu: ") and "has envlag 0.0.9" in gpu and "has no envlag" in plain


@pytest.mark.engine
@pytest.mark.packages
def test_hosts_build_from_the_lock_and_ctrl_c_leaves_no_container_and_resumes(driver):
    wheel = driver.folder / "factor-1-py3-none-any.whl"
    files = {
        "factor.py": "FACTOR = 2",
        "factor-1.dist-info/METADATA": "Metadata-Version: 2.1\nName: factor\nVersion: 1\n",
        "factor-1.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        "factor-1.dist-info/RECORD": "",
    }
    with zipfile.ZipFile(wheel, "w") as archive:
        for name, text in files.items():
            archive.writestr(zipfile.ZipInfo(name), text)
    # The cluster has no network, so the lock and the Python that it names are fetched first.
    ready, lock, _ = real.built(real.dated())
    environment = real.dated(pip=(str(wheel),))
    lock_for(environment, lock.platform)
    # Too large to send, so the hosts mount the folder itself and see it change.
    (driver.signs / "hold-3").touch()
    os.truncate(driver.signs / "hold-3", MOST_BYTES + 1)
    (driver.folder / "work.py").write_text(
        "import factor, os, random, time\ncost = os.environ['COST']\n"
        "while os.path.exists(f'/signs/hold-{cost}'): time.sleep(0.1)\n"
        "print('cost', factor.FACTOR ** int(cost) * random.uniform(1, 1.01))"
    )
    keys = {"python": "3.11", "as_of": environment.as_of, "pip": [f"./{wheel.name}"]}
    driver.matrix({"env.COST": [1, 2, 3]}, existing=None, mounts={str(driver.signs): "/signs"}, **keys)

    def containers():
        found = ready.runtime.engine.api.containers(all=True, filters={"label": CONTAINER_LABEL})
        return [each for each in found if str(driver.signs) in str(each["Mounts"])]

    process = driver.start("run", "--matrix", "m.yaml", "--runtime", "docker")
    (finished,) = driver.until(process, lambda: [*driver.folder.glob("results/*/parts/001")])
    driver.until(process, containers)
    psutil.Process(process.pid).children()[0].send_signal(signal.SIGINT)
    answer, _ = driver.end(process, code=130)
    assert not containers() and not answer["complete"] and len(answer["comparisons"]) == 1

    kept = RunFolder(finished).trials()
    (driver.signs / "hold-3").rename(driver.signs / "large")
    answer, err = driver.run("run", "--resume", answer["run_dir"])
    assert [round(each["ratio"]) for each in answer["comparisons"]] == [2, 4] and answer["complete"]
    assert RunFolder(finished).trials() == kept and err.count(" begins ") == 1
    assert answer["runtime"] == "docker"


def test_a_night_names_its_cause_though_a_host_is_lost_in_the_middle(driver):
    def night(first_cost):
        env = {"HOST": f"{driver.cluster.users}/host", "COST": first_cost}
        driver.matrix({"limits.gpus": [0, 5]}, env=env)
        return driver.start("nightly", "--matrix", "m.yaml")

    first, _ = driver.end(night(1))
    assert "No host of the cluster can run it" in first["skipped"][0]["reason"]
    (driver.signs / "hold-4").touch()
    process = night(4)
    lost = driver.held(process, 4)
    for name in ("gpu",) if lost == "gpu" else ("plain", "plain-too"):
        driver.cluster.kill(name)
    (driver.signs / "hold-4").unlink()
    answer, err = driver.end(process)

    (comparison,) = answer["comparisons"]
    assert comparison["status"] == "regression" and comparison["ratio"] == pytest.approx(4, rel=0.02)
    assert [cause["name"] for cause in comparison["causes"]] == ["COST"]
    assert f"{lost} is lost." in err and hosts_in(answer["run_dir"]) == {"gpu", "plain"} - {lost}
    assert comparison["runs"] and all(Path(run, "report.html").exists() for run in comparison["runs"])
    stored = (file.read_text() for file in driver.folder.glob("results/**/*.json"))
    assert not any("/workshops/" in text for text in stored)


def test_a_cluster_that_loses_every_node_says_so_and_does_not_wait(driver):
    driver.matrix({"env.COST": [1, 2, 3, 4]})
    for cost in (2, 3, 4):
        (driver.signs / f"hold-{cost}").touch()
    process = driver.start("run", "--matrix", "m.yaml")
    driver.until(process, lambda: [*driver.signs.glob("held-*")])
    for name in NODES:
        driver.cluster.kill(name)
    answer, _ = driver.end(process, code=3)
    assert len(answer["failed"]) == 3 and not answer["comparisons"]
    assert all("Every host of the cluster was lost" in each["reason"] for each in answer["failed"])
