import sys

import pytest

from envlag.config.environments import dump_environment, load_environment
from envlag.guest import probe, survey
from envlag.guest.capture import document
from envlag.model.environment import Environment, Existing, Limits
from envlag.runtimes import probes

GIB = 1024**3


@pytest.fixture(scope="module")
def probed():
    return probes.as_caller(Environment(existing=Existing(kind="python", name=sys.executable)))


@pytest.fixture
def captured(probed, tmp_path):
    def captured(installed=(), conda=(), system="Linux", **facts):
        distributions = {
            name: {"version": version, "direct": origin == "direct", "by_conda": origin == "conda"}
            for name, version, origin in installed
        }
        records = [dict(zip(("name", "version", "build", "provides"), row, strict=True)) for row in conda]
        survey = probed["survey"] | {"distributions": distributions, "conda": records, "system": system}
        (tmp_path / "it.yaml").write_text(document(probed | {"survey": survey, "blas": None} | facts))
        return load_environment(str(tmp_path / "it.yaml"))

    return captured


def test_what_no_index_has_is_left_out_and_said(captured):
    installed = [("mine", "1.0", "direct"), ("pywin32", "306", "pip"), ("torch", "2.1.0+cu121", "pip")]
    environment = captured([*installed, ("fork", "2.0+ada", "pip")])
    assert environment.pip == ("fork==2.0", "torch==2.1.0")
    said = " ".join(environment.host.left_out)
    assert all(word in said for word in ("mine 1.0", "pywin32", "cu121")) and "ada" not in said


def test_a_checkout_is_not_taken_for_the_indexs_package_of_that_name(tmp_path, monkeypatch):
    for name, place in (("mine", "project"), ("old", "site-packages")):
        (folder := tmp_path / place / f"{name}.egg-info").mkdir(parents=True)
        (folder / "PKG-INFO").write_text(f"Name: {name}\nVersion: 1\n")
        monkeypatch.syspath_prepend(folder.parent)
    found = survey.contents()["distributions"]
    assert (found["mine"]["direct"], found["old"]["direct"]) == (True, False)


def test_a_flag_that_names_a_folder_is_withheld():
    given = {"XLA_FLAGS": "--xla_dump_to=ada", "MALLOC_CONF": "narenas:2"}
    assert probe.shareable(given) == ({"MALLOC_CONF": "narenas:2"}, ["XLA_FLAGS"])


CONDA = [
    ("python", "3.11.4", "h1_cpython", []),
    ("libblas", "3.9.0", "5_netlib", []),
    ("libzlib", "1.3", "h2_0", []),
    ("numpy", "1.26.4", "py311h3_0", ["numpy"]),
    ("scipy", "1.11.0", "py311h4_0", ["scipy"]),
]
INSTALLED = [("numpy", "1.26.4", "conda"), ("scipy", "1.12.0", "pip")]


def test_conda_builds_are_kept_on_linux_but_not_where_pip_replaced_them(captured):
    environment = captured(INSTALLED, CONDA)
    assert environment.conda == ("libblas==3.9.0", "libzlib=1.3=h2_0", "numpy=1.26.4=py311h3_0")
    assert (environment.pip, environment.blas) == (("scipy==1.12.0",), "netlib")


def test_a_mac_keeps_its_versions_and_loses_its_builds(captured):
    environment = captured(INSTALLED, CONDA, "Darwin", blas={"blas": "accelerate"})
    assert (environment.conda, environment.blas) == (("numpy==1.26.4",), None)
    assert environment.host.blas == "accelerate" and "accelerate" in " ".join(environment.host.left_out)


def test_only_what_holds_it_back_becomes_a_limit(captured, probed, tmp_path):
    host = probed["host"] | {"cores": 64, "memory": 256 * GIB, "gpus": ["A100"] * 2}
    limits = {"cpus": 1.5, "cores": 64, "memory": 4 * GIB, "shm": 128 * GIB}
    environment = captured(host=host, limits=limits)
    assert environment.limits == Limits(cpus=1.5, memory=4 * GIB, gpus=2)
    assert (environment.host.cores, environment.host.shm) == (64, 128 * GIB)
    (tmp_path / "again.yaml").write_text(dump_environment(environment))
    assert load_environment(str(tmp_path / "again.yaml")) == environment
