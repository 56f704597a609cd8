"""`ssh://` sides, against a real sshd on loopback. The host effect is a variable that only it sets."""

import os
import time
import venv
from contextlib import ExitStack
from pathlib import Path

import pytest
import yaml

from benchmarks.planted import SSHD, far_host
from envlag.runtimes.local import LocalRuntime

WORK = """import os, random, tiny
print('cost', tiny.COST * float(os.getenv('DRAG', 1)) * random.uniform(1, 1.01))"""
READ = ("--scenario", "work.py", "--cost", r"cost (\S+)")

pytestmark = pytest.mark.skipif(not SSHD and not os.environ.get("CI"), reason="there is no sshd")


@pytest.fixture
def host(shell, tmp_path):
    with ExitStack() as stack:

        def start(**variables):
            started = stack.enter_context(far_host(tmp_path / "far", **variables))
            shell.variables["ENVLAG_SSH"] = started.ssh
            shell.write("work.py", WORK)
            return started

        yield start


def python(folder, version, cost):
    venv.create(folder, symlinks=True)
    (site := next(folder.glob("lib/*/site-packages"))).joinpath("tiny.py").write_text(f"COST = {cost}")
    (info := site / f"tiny-{version}.dist-info").mkdir()
    (info / "METADATA").write_text(f"Name: tiny\nVersion: {version}\n")
    (info / "RECORD").write_text("tiny.py,,\n")
    return folder


def is_cleared(host):
    """The far end clears up after the link has gone."""
    give_up = time.monotonic() + 30
    while any(host.temporary.iterdir()) and time.monotonic() < give_up:
        time.sleep(0.05)
    return not any(host.temporary.iterdir())


@pytest.mark.parametrize(
    ("drag", "cost", "shares"),
    [(2, 1, {"host": 1}), (1, 3, {"tiny": 1}), (2, 3, {"tiny": 0.6, "host": 0.4})],
)
def test_a_gap_is_split_between_the_host_and_a_package(shell, host, tmp_path, drag, cost, shares):
    far, there = host(DRAG=drag), python(tmp_path / "there", cost, cost)
    before = sorted(there.rglob("*"))
    answer = shell.json(
        "why", "--fast", python(tmp_path / "here", 1, 1), "--slow", f"{far.address}{there}", *READ
    )
    assert {cause["name"]: cause["share"] for cause in answer["causes"]} == pytest.approx(shares, abs=0.03)
    hosts = answer["split"]
    assert (hosts["host"]["ratio"], hosts["software"]["ratio"]) == pytest.approx((drag, cost), rel=0.03)
    assert hosts["both_ways"] and hosts["slow"]["core"] > 0 and hosts["slow"]["cores"] >= 1
    assert ('pip install "tiny==1"' in answer["commands"]) == ("tiny" in shares)
    assert is_cleared(far) and sorted(there.rglob("*")) == before


def test_a_variable_that_the_far_login_sets_is_software_and_not_the_host(shell, host, tmp_path):
    far, both = host(OMP_NUM_THREADS=3), python(tmp_path / "both", 1, 1)
    shell.write("work.py", WORK.replace("DRAG", "OMP_NUM_THREADS"))
    answer = shell.json("why", "--fast", both, "--slow", f"{far.address}{both}/bin/python", *READ)
    assert [cause["name"] for cause in answer["causes"]] == ["OMP_NUM_THREADS"]


def test_a_dropped_link_keeps_its_trials_and_the_run_resumes(shell, host, tmp_path):
    far, both = host(DRAG=2), python(tmp_path / "both", 1, 1)
    shell.write("work.py", f"import time; time.sleep(0.2)\n{WORK}")
    running = shell.start("compare", "--baseline", both, "--candidate", f"{far.address}{both}", *READ)
    results = Path(os.environ["ENVLAG_RESULTS"])
    while len(list(results.glob("*/trials/*.json"))) < 3:
        assert running.poll() is None
        time.sleep(0.02)
    for login in far.server.children():
        for each in (login, *(child for child in login.children() if child.name().startswith("sshd"))):
            each.kill()
    said = running.communicate()[1]
    assert running.returncode == 3 and "link to 127.0.0.1 was lost" in said and "--resume" in said
    kept = shell.trials(folder := next(results.iterdir()))
    assert all('"ending": "done"' in text for text in kept.values()) and is_cleared(far)
    assert shell.json("compare", "--resume", folder)["verdict"] == "slower"
    assert kept.items() <= shell.trials(folder).items()


@pytest.mark.skipif(not LocalRuntime().isolates, reason="this host allows no namespaces")
def test_a_far_trial_has_a_network_of_its_own(shell, host, tmp_path):
    far, both = host(DRAG=2), python(tmp_path / "both", 1, 1)
    ours = os.readlink("/proc/self/ns/net")
    shell.write("work.py", f"import os; assert os.readlink('/proc/self/ns/net') != {ours!r}\n{WORK}")
    answer = shell.json("compare", "--baseline", both, "--candidate", f"{far.address}{both}", *READ)
    assert answer["verdict"] == "slower"


def test_doctor_and_capture_read_the_far_interpreter_with_its_logins_variables(shell, host, tmp_path):
    address = f"{host(OMP_NUM_THREADS=9999).address}{python(tmp_path / 'there', 7, 1)}"
    assert "too-many-threads" in [each["id"] for each in shell.json("doctor", "--env", address)["findings"]]
    captured = yaml.safe_load(
        Path(shell.json("capture", "--env", address, "--out", "far.yaml")["out"]).read_text()
    )
    assert (captured["pip"], captured["env"]) == (["tiny==7"], {"OMP_NUM_THREADS": "9999"})


@pytest.mark.fast
def test_a_refused_login_and_a_missing_python_each_say_so(shell, host):
    far = host()
    assert (
        "there is no Python at /no/python"
        in shell.run("doctor", "--env", f"{far.address}/no/python", code=2)[1]
    )
    assert (
        "envlag cannot run on /bin/true" in shell.run("doctor", "--env", f"{far.address}/bin/true", code=2)[1]
    )
    said = shell.run("doctor", "--env", far.address.replace("://", "://no-such-"), code=2)[1]
    assert "Cannot log in to 127.0.0.1" in said and "Permission denied" in said


@pytest.mark.fast
@pytest.mark.parametrize(
    "address",
    [
        "ssh://-oProxyCommand=x/python",
        "ssh://me:secret@example.org/python",
        "ssh:example.org",
        "ssh://example.org:0/p",
    ],
)
def test_what_is_no_address_never_reaches_ssh(shell, address):
    shell.variables["ENVLAG_SSH"] = "false"
    assert (
        "not the address" in (said := shell.run("doctor", "--env", address, code=2)[1])
        and "secret" not in said
    )
