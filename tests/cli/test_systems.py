"""Causes that no package list shows: system libraries, preloaded ones, and the interpreter's build."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from benchmarks.planted import debian

READ = ("--scenario", "work.py", "--cost", r"cost (\S+)")
# It lasts long enough for its libraries to be seen.
HOLDS = """import random, time, {}
time.sleep(0.25)
maps = open('/proc/self/maps').read()
print('cost', ({}) * random.uniform(1, 1.01))"""
BLAS = HOLDS.format("numpy", "1 if 'openblas' in maps else 4")
OPENBLAS = "libopenblas0-pthread"

has_debian = pytest.mark.skipif(
    not shutil.which("mmdebstrap") and not os.environ.get("CI"), reason="no mmdebstrap"
)


def image(shell, name, *apt, recipe=""):
    """One that envlag knows nothing of."""
    shell.write("made.yaml", {"existing": f"image:{debian()}", "apt": list(apt)})
    built = shell.json("build", "--env", "made.yaml")["cells"][0]["built"]
    subprocess.run(["docker", "tag", built, f"planted-{name}"], check=True)
    if recipe:
        made = f"FROM planted-{name}\n{recipe}"
        subprocess.run(["docker", "build", "-qt", f"planted-{name}", "-"], input=made.encode(), check=True)
    return f"image:planted-{name}"


def causes(answer):
    return [(each["kind"], each["name"], bool(each["fast"]), bool(each["slow"])) for each in answer["causes"]]


@pytest.mark.engine
@has_debian
@pytest.mark.slow(seconds=120)
def test_the_systems_blas_is_named_and_its_fix_closes_the_gap(shell):
    fast, slow = (
        image(shell, "openblas", OPENBLAS, "python3-six", "libtcmalloc-minimal4"),
        image(shell, "reference"),
    )
    shell.write("work.py", BLAS)
    answer = shell.json("why", "--fast", fast, "--slow", slow, *READ)
    assert causes(answer) == [("system", OPENBLAS, True, False)]
    assert answer["commands"] == [f"sudo apt install {OPENBLAS}"]
    assert yaml.safe_load(Path(answer["fix"]).read_text())["apt"] == [OPENBLAS]
    assert (
        shell.json("compare", "--baseline", slow, "--candidate", answer["fix"], *READ)["verdict"] == "faster"
    )
    again = shell.json("why", "--fast", answer["fix"], "--slow", slow, *READ)
    assert causes(again) == causes(answer) and again["commands"] == answer["commands"]
    assert again["causes"][0]["fast"] == answer["causes"][0]["fast"]
    assert f"--baseline {fast} --candidate {slow}" in Path(answer["run_dir"], "reproduction.md").read_text()


@pytest.mark.engine
@has_debian
@pytest.mark.parametrize(
    "way",
    [
        "ENV LD_PRELOAD=libtcmalloc_minimal.so.4",
        "RUN ls /usr/lib/*/libtcmalloc_minimal.so.4 >/etc/ld.so.preload",
    ],
)
def test_a_library_that_an_image_preloads_is_a_cause_and_is_captured(shell, way):
    packages = OPENBLAS, "python3-six", "libtcmalloc-minimal4"
    fast, slow = image(shell, "openblas", *packages), image(shell, "preloading", *packages, recipe=way)
    shell.write("work.py", HOLDS.format("os", "3 if 'tcmalloc' in maps else 1"))
    answer = shell.json("why", "--fast", fast, "--slow", slow, *READ)
    assert [each[:2] for each in causes(answer)] == [("system", "libtcmalloc-minimal4")]
    assert answer["commands"][0].startswith("unset LD_PRELOAD")
    captured = yaml.safe_load(
        Path(shell.json("capture", "--env", slow, "--out", "c.yaml")["out"]).read_text()
    )
    assert captured["host"]["preloaded"] == [captured["env"]["LD_PRELOAD"]] == ["libtcmalloc_minimal.so.4"]


@pytest.mark.skipif(
    os.path.realpath("/usr/bin/python3") == os.path.realpath(sys.executable), reason="one Python"
)
def test_two_venvs_that_differ_in_their_interpreter_name_it(shell, tmp_path):
    for name, python in (("system", "/usr/bin/python3"), ("ours", sys.executable)):
        subprocess.run([python, "-m", "venv", "--without-pip", tmp_path / name], check=True)
    shell.write("work.py", HOLDS.format("sys", f"3 if sys.version == {sys.version!r} else 1"))
    answer = shell.json("why", "--fast", tmp_path / "system", "--slow", tmp_path / "ours", *READ)
    assert [each[:2] for each in causes(answer)] == [("python", "python")] and answer["explained"] > 0.95


@pytest.mark.fast
@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"apt": ["libgomp1"]}, "needs an image that has apt"),
        ({"base": "debian:12", "apt": ["a; reboot"]}, "not a Debian package"),
    ],
)
def test_apt_without_an_image_or_with_anything_but_packages_is_refused(shell, keys, message):
    assert message in shell.run("show", "--env", shell.write("e.yaml", keys), code=2)[1]
