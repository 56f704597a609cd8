"""Locks for hosts that are older, newer or of another kind than the usual one."""

import os
import platform as host
from importlib.metadata import version

import pytest

from envlag.locking import platforms
from envlag.locking.locks import lock_for, save, solve_conda
from envlag.locking.pypi_solver import PypiSolver
from envlag.locking.wheels import Target
from envlag.measure.preparation import Preparation
from envlag.model.environment import Environment
from envlag.model.errors import Unsolvable
from envlag.model.matrix import Cell, Matrix
from envlag.model.progress import Progress
from envlag.runtimes.choice import Runtimes
from envlag.runtimes.profiles import profiler


@pytest.fixture(autouse=True)
def on_the_host():
    platforms.build_in_images(False)
    yield
    platforms.build_in_images(False)


@pytest.mark.parametrize(
    ("system", "found", "platform", "version"),
    [
        ("Linux", "2.28", "linux-64", (2, 28)),
        ("Linux", "2.27", "linux-64", (2, 17)),
        ("Linux", "2.41", "linux-64", (2, 34)),
        ("Linux", "", "linux-64", (2, 34)),
        ("Linux", "2.28", "linux-aarch64", (2, 34)),
        ("Darwin", "12.7.6", "osx-64", (12, 0)),
        ("Darwin", "26.1", "osx-64", (14, 0)),
        ("Darwin", "26.1", "linux-64", (2, 34)),
    ],
)
def test_only_the_hosts_own_platform_follows_its_system(home, monkeypatch, system, found, platform, version):
    monkeypatch.setattr(host, "system", lambda: system)
    monkeypatch.setattr(host, "machine", lambda: "x86_64")
    monkeypatch.setattr(host, "libc_ver", lambda: ("glibc", found))
    monkeypatch.setattr(host, "mac_ver", lambda: (found,))
    assert platforms.system_version(platform) == version


@pytest.mark.parametrize(("macos", "version", "tag"), [("13.6", "1.0", "11_0"), ("15", "2.0", "14_0")])
def test_a_mac_gets_the_wheels_of_its_macos(mirror, monkeypatch, macos, version, tag):
    for each, least in (("1.0", "11_0"), ("1.0", "14_0"), ("2.0", "14_0")):
        mirror.pypi("fast", each, tag=f"py3-none-macosx_{least}_arm64")
    monkeypatch.setenv("CONDA_OVERRIDE_OSX", macos)
    (found,) = PypiSolver(Environment(), Target("3.11.9", "osx-arm64"), ()).resolve(["fast"])
    assert found.filename == f"fast-{version}-py3-none-macosx_{tag}_arm64.whl"


@pytest.mark.parametrize("key", ["pip", "conda"])
def test_an_old_glibc_gets_a_lock_of_its_own_except_in_an_image(mirror, monkeypatch, tmp_path, key):
    mirror.pypi("fast", "1.0", tag="py3-none-manylinux2014_x86_64")
    mirror.pypi("fast", "2.0", tag="py3-none-manylinux_2_34_x86_64")
    mirror.conda("fast", "1.0", depends=["__glibc >=2.17"])
    mirror.conda("fast", "2.0", depends=["__glibc >=2.28"])
    environment = Environment(**{key: ("fast",)})

    def locked(**more):
        lock = lock_for(environment, "linux-64", **more)
        return next(package.version for package in lock.packages if package.name == "fast"), lock.notes

    monkeypatch.setenv("CONDA_OVERRIDE_GLIBC", "2.34")
    save(environment, lock_for(environment, "linux-64"), tmp_path)
    monkeypatch.setenv("CONDA_OVERRIDE_GLIBC", "2.17")
    version, (note,) = locked(beside=tmp_path)
    assert version == "1.0" and "its fast needs a newer system" in note
    platforms.build_in_images(True)
    assert locked(beside=tmp_path) == locked(refresh=True) == ("2.0", ())


@pytest.mark.parametrize(("asked", "level"), [("tuned", "1"), ("_x86_64-microarch-level=3", "3")])
def test_a_build_for_a_processor_level_is_the_plainest_unless_one_is_asked_for(mirror, asked, level):
    for each, processor in (("1", "x86_64"), ("3", "x86_64_v3")):
        mirror.conda("_x86_64-microarch-level", each, processor, [f"__archspec 1.* {processor}"])
        mirror.conda("tuned", each, depends=[f"_x86_64-microarch-level >={each}"])
    assert [package.version for package in solve_conda(["tuned", asked], "linux-64")] == [level, level]


def test_a_cell_that_only_this_platform_cannot_solve_is_skipped(mirror):
    mirror.pypi("old", "1.0", tag="py3-none-manylinux2014_x86_64")
    mirror.files["/conda-forge/linux-aarch64/repodata.json"] = mirror.files[
        "/conda-forge/linux-64/repodata.json"
    ]
    runtimes = Runtimes("local", [])
    runtimes.builder.platform = "linux-aarch64"

    def prepared(*names):
        cells = [Cell(name=name, environment=Environment(pip=(name,))) for name in names]
        preparation = Preparation(Matrix(name="it", cells=cells, scenarios=()), runtimes, Progress())
        preparation.lock()
        return preparation

    preparation = prepared("leaf", "old")
    (skipped,) = preparation.skipped
    assert list(preparation.locks) == ["leaf"] and "but not for linux-aarch64" in skipped.reason
    with pytest.raises(Unsolvable, match="misspelt"):
        prepared("leaf", "misspelt")


def test_an_engine_of_another_platform_gets_its_own_profiler_once(mirror, monkeypatch):
    monkeypatch.setattr(host, "system", lambda: "Darwin")
    assert profiler("linux-aarch64") is None
    release = version("py-spy")
    for machine in ("x86_64", "aarch64"):
        files = {f"py_spy-{release}.data/scripts/py-spy": machine}
        mirror.pypi("py-spy", release, tag=f"py2.py3-none-manylinux2014_{machine}", files=files)
    program = profiler("linux-aarch64")
    assert program.read_text() == "aarch64" and os.access(program, os.X_OK)
    mirror.asked.clear()
    assert profiler("linux-aarch64") == program and not mirror.asked
