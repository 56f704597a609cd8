"""The mirror has the public leaf 1.0, 2.0 and 3.0, and `old-stack` needs leaf<2."""

import hashlib
from datetime import date

import pytest

from envlag.locking import releases
from envlag.locking.locks import lock_for
from envlag.locking.pypi_solver import PypiSolver
from envlag.locking.wheels import Target
from envlag.model.environment import Environment
from envlag.model.errors import BuildFailed, Unsolvable
from envlag.model.lock import CondaPackage, Lock, PypiPackage
from tests.locking.servers import Server, wheel

DAY = date(2024, 3, 1)
UNFIT = "cp38-cp38-manylinux_2_17_x86_64"
BARE = Lock(platform="linux-64", python="3.11.9")


@pytest.fixture
def private(mirror):
    mirror.pypi("user", "1.0", ["leaf"])
    with Server() as server:
        server.environment = Environment(indexes=(f"{server.address}/simple",))
        yield server
        server.shutdown()


def solved(environment, *pip, fixed=(), **keys):
    solver = PypiSolver(environment.but(**keys), Target("3.11.9", "linux-64"), ())
    packages = solver.resolve(pip, fixed=fixed)
    return {package.name: package.version for package in packages}, "\n".join(solver.notes(packages))


@pytest.mark.parametrize("asked", ["leaf", "user"])
def test_an_index_without_dates_is_used_under_as_of_with_a_note(private, asked):
    private.pypi("leaf", "99.0", ["inner"], time=None)
    private.pypi("inner", "1.0", time=None)
    versions, notes = solved(private.environment, asked, as_of=DAY)
    assert (versions["leaf"], versions["inner"]) == ("99.0", "1.0")
    assert "gives no upload times: inner 1.0, leaf 99.0" in notes


def test_the_lock_carries_the_notes(private):
    private.pypi("leaf", "0.5", time=None)
    lock = lock_for(private.environment.but(pip=("leaf",), as_of=DAY), "linux-64")
    assert lock.distributions == {"leaf": "0.5"}
    assert "not the public packages of the same names: leaf 0.5" in lock.notes[0]


@pytest.mark.parametrize("asked", ["leaf", "user"])
def test_a_higher_public_version_wins_only_on_request(private, monkeypatch, asked):
    private.pypi("leaf", "0.5")
    assert solved(private.environment, asked)[0]["leaf"] == "0.5"
    monkeypatch.setenv("UV_INDEX_STRATEGY", "unsafe-best-match")
    versions, notes = solved(private.environment, asked)
    assert versions["leaf"] == "3.0" and "files of its own for them: leaf 3.0" in notes


@pytest.mark.parametrize(
    ("asked", "release"),
    [
        ("leaf", {"version": "99.0", "tag": UNFIT}),
        ("user", {"version": "2.0", "tag": UNFIT}),
        ("leaf", {"version": "99.0", "time": "2025-01-01T00:00:00Z"}),
        ("leaf", {"version": "99.0", "yanked": True}),
        ("leaf==2.0", {"version": "99.0"}),
        ("old-stack", {"version": "99.0"}),
    ],
)
def test_without_a_fitting_file_it_is_refused(private, asked, release):
    private.pypi("leaf", **release)
    with pytest.raises(Unsolvable, match=f"leaf is a private package: {private.address}/simple has"):
        solved(private.environment, asked, as_of=DAY)


def test_the_default_index_may_be_the_private_one(private, mirror, home):
    mirror.pypi("pip", "24.0")
    private.pypi("leaf", "3.0", ["backport"], time=None)
    settings = f"index-url = {private.address}/simple\nextra-index-url = {mirror.address}/simple"
    (home / "pip.conf").write_text(f"[global]\n{settings}\n")
    assert solved(Environment(), "leaf", as_of=date(2025, 1, 1))[0] == {"leaf": "3.0", "backport": "1.0"}


def test_a_folder_of_wheels_is_private_too(mirror, tmp_path):
    environment = Environment(indexes=(f"{(tmp_path / 'wheels').as_uri()}#find-links",))
    with pytest.raises(BuildFailed, match="Cannot read the index"):
        solved(environment, "leaf")
    name, content = wheel("leaf", "2.0", ["backport"])
    (tmp_path / "wheels").mkdir()
    (tmp_path / "wheels" / name).write_bytes(content)
    packages = PypiSolver(environment, Target("3.11.9", "linux-64"), ()).resolve(["leaf"])
    assert [p.name for p in packages] == ["backport", "leaf"]
    assert packages[1].sha256 == hashlib.sha256(content).hexdigest()


def test_copies_and_builds_of_public_releases_keep_the_usual_rules(private, mirror):
    private.files["/simple/extra-thing/"] = mirror.files["/simple/extra-thing/"]
    mirror.pypi("extra-thing", "2.0")
    for version in ("2.0+cu118", "3.0+cu118"):
        private.pypi("leaf", version, time=None)
    found = solved(private.environment, "leaf", "extra-thing", as_of=DAY)
    assert found == ({"leaf": "2.0+cu118", "extra-thing": "2.0"}, "")
    versions, notes = solved(private.environment, "leaf==1.0")
    assert versions == {"leaf": "1.0"} and "files of its own for them: leaf 1.0" in notes


def test_conda_taking_its_place_is_noted(private):
    private.pypi("leaf", "99.0")
    conda = CondaPackage(name="leaf", version="1.0", build="0", provides={"leaf": "1.0"})
    versions, notes = solved(private.environment, "leaf", fixed=[conda])
    assert versions == {} and "From conda, though a private index" in notes


@pytest.mark.parametrize("fault", ["down", 401, 403])
def test_an_index_that_cannot_be_asked_stops_every_lookup(private, fault):
    private.pypi("leaf", "99.0")
    private.login, private.refusal = "me:right", fault
    if fault == "down":
        private.shutdown()
        private.server_close()
    with pytest.raises(BuildFailed, match="Cannot read the index"):
        solved(private.environment, "leaf")
    with pytest.raises(BuildFailed, match="Cannot read the index"):
        releases.release("leaf", "1.0", BARE, private.environment)


def test_object_storage_says_403_for_what_it_lacks(private):
    private.missing, private.files["/simple/"] = 403, b"{}"
    assert solved(private.environment, "leaf") == ({"leaf": "3.0"}, "")


def test_the_search_and_a_copy_see_only_its_releases(private):
    private.pypi("leaf", "1.0", tag=UNFIT)
    private.pypi("leaf", "9.0")
    assert releases.releases("leaf", private.environment) == ["1.0", "9.0"]
    assert releases.release("leaf", "2.0", BARE, private.environment) is None
    python = CondaPackage(name="python", version="3.11.9", build="0", sha256="0" * 64)
    installed = BARE.but(conda=[python], pypi=[PypiPackage(name="leaf", version="1.0", origin="installed")])
    assert releases.pin_installed(installed, private.environment) == installed


def test_a_package_from_an_address_is_never_looked_up_by_name(mirror):
    held = BARE.but(pypi=[PypiPackage(name="leaf", version="2.0", origin="local")])
    assert releases.release("leaf", "2.0", BARE, Environment())
    assert releases.release("leaf", "2.0", held, Environment()) is None


@pytest.mark.parametrize("release", [{"time": "2025-01-01T00:00:00Z"}, {"depends": ["python 2.7.*"]}])
def test_a_later_channel_does_not_stand_in_for_a_private_one(private, mirror, release):
    mirror.conda("tool", "1.0")
    private.conda("tool", "9.0", **release)
    channels = (f"{private.address}/conda-forge", "conda-forge")
    with pytest.raises(Unsolvable, match="tool"):
        lock_for(Environment(conda=("tool",), channels=channels, as_of=DAY), "linux-64")
