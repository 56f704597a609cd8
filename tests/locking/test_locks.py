import subprocess
import sys
from datetime import date

import pytest

from envlag.locking.locks import lock_for, save, save_conda, solve_conda
from envlag.locking.platforms import conda_platform
from envlag.model.environment import Environment
from envlag.model.errors import BadInput, BuildFailed, CannotRunHere, Unsolvable
from envlag.model.lock import Lock
from tests.locking.servers import Server


def lock(prefer=None, refresh=False, **keys):
    return lock_for(Environment(**keys), "linux-64", prefer=prefer, refresh=refresh)


def names(packages):
    return [package.name for package in packages]


def test_as_of_includes_the_whole_day(mirror):
    mirror.conda("python", "3.11.10", "0_cpython", time="2024-03-01T23:59:58Z")
    mirror.conda("python", "3.11.11", "0_cpython", time="2024-03-02T00:00:01Z")
    found = lock(as_of=date(2024, 3, 1), pip=("leaf",))
    assert (found.python, found.distributions, found.blas) == ("3.11.10", {"leaf": "2.0"}, None)


def test_an_as_of_that_is_too_early_for_the_python_names_the_first_day(mirror):
    mirror.conda("python", "3.13.1", "0_cpython", time="2024-03-02T00:00:01Z")
    with pytest.raises(Unsolvable, match="Set `as_of` to 2024-03-02 or later"):
        lock(python="3.13", as_of=date(2024, 1, 1))


def test_a_lock_is_reused_until_refreshed_whatever_is_set_at_launch(mirror):
    first = lock(pip=("leaf", "numpy"))
    mirror.pypi("leaf", "4.0")
    mirror.asked.clear()
    assert lock(pip=("NumPy", "leaf"), env={"A": "1"}, base="other") == first
    assert (mirror.asked, first.blas) == ([], "pip")
    assert lock(pip=("leaf", "numpy"), refresh=True).distributions["leaf"] == "4.0"


def test_a_shipped_lock_is_found_without_the_solvers(tmp_path):
    save(Environment(pip=("leaf",)), Lock(platform="linux-64", python="3.11.99"), tmp_path)
    script = (
        "import sys, pathlib; from envlag.locking.locks import lock_for, Environment;"
        "lock = lock_for(Environment(pip=('leaf',)), 'linux-64', beside=pathlib.Path(sys.argv[1]));"
        "print(lock.python, {'rattler', 'requests'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script, tmp_path], text=True) == "3.11.99 set()\n"


@pytest.mark.parametrize(
    ("text", "message"),
    [('{"format": 2, "new": 1}', "format 2"), ("{\n<<<<<<<", ":2: cannot read"), ("{}", "not a lock")],
)
def test_an_unreadable_shipped_lock_is_explained(tmp_path, text, message):
    save(Environment(), Lock(platform="linux-64", python="3.11.9"), tmp_path).write_text(text)
    with pytest.raises(BadInput, match=message):
        lock_for(Environment(), "linux-64", beside=tmp_path)


def test_conda_alone_can_be_shipped(mirror, tmp_path, monkeypatch):
    save_conda(["libblas"], "linux-64", beside=tmp_path)
    monkeypatch.setenv("ENVLAG_CACHE", str(tmp_path / "empty"))
    mirror.asked.clear()
    assert names(solve_conda(["libblas"], "linux-64", beside=tmp_path)) == ["libblas"]
    assert mirror.asked == []


def test_conda_follows_what_pip_needs_of_numpy(mirror):
    found = lock(blas="netlib", pip=("old-stack",))
    assert (found.distributions["numpy"], names(found.pypi)) == ("1.26.4", ["leaf", "old-stack"])
    assert [p.build for p in found.conda if p.name == "libblas"] == ["0_netlib"]


def test_pip_never_replaces_conda_numpy(mirror):
    with pytest.raises(Unsolvable, match=r"(?s)old-stack.*numpy 2\.0\.0.*never replaces"):
        lock(conda=("numpy=2",), pip=("old-stack",))


def test_pip_sees_conda_packages_under_their_own_names_and_with_their_extras(mirror):
    found = lock(conda=("pytorch",), pip=("trainer", "torch[more]"))
    assert (names(found.pypi), found.blas) == (["extra-thing", "leaf", "trainer"], "openblas")


def test_pip_may_choose_what_only_came_with_python(mirror):
    mirror.conda("pip", "24.0", depends=["python", "leaf"], provides="pip")
    mirror.conda("leaf", "9.0", depends=["python"], provides="leaf")
    found = lock(pip=("leaf==1.0",))
    assert (names(found.conda), names(found.pypi)) == (["pip", "python"], ["leaf"])


def test_the_wheel_takes_the_place_of_conda_numpy_within_what_conda_allows(mirror):
    found = lock(blas="pip", conda=("pytorch",))
    assert names(found.conda) == ["libblas", "python", "pytorch"]
    assert [(p.name, p.version) for p in found.pypi] == [("numpy", "2.0.0")]
    assert "pytorch" in found.notes[0]


def test_no_blas_is_numpy_from_source(mirror):
    (numpy,) = lock(blas="none").pypi
    assert numpy.is_source
    assert "setup-args=-Dblas=none" in numpy.build_settings


def test_a_cell_keeps_the_baselines_versions_across_conda_and_pip(mirror):
    baseline = lock(blas="openblas", pip=("old-stack",))
    mirror.pypi("leaf", "1.5")
    assert lock(baseline, blas="pip", pip=("leaf",)).distributions == {"leaf": "3.0", "numpy": "1.26.4"}
    assert lock(baseline, blas="netlib", pip=("old-stack",)).distributions == baseline.distributions
    assert lock(blas="netlib", pip=("old-stack",)).distributions["leaf"] == "1.5"


def test_a_cell_does_not_keep_what_it_asks_for_differently(mirror):
    baseline = lock(python="3.10", blas="netlib", pip=("numpy<2",))
    cell = lock(baseline, conda=("numpy",))
    assert (cell.python, cell.blas, cell.distributions) == ("3.11.9", "openblas", {"numpy": "2.0.0"})


def test_another_date_shares_nothing(mirror):
    baseline = lock(as_of=date(2021, 1, 1), pip=("leaf",))
    assert lock(baseline, as_of=date(2025, 1, 1), pip=("leaf",)).distributions == {"leaf": "3.0"}


def test_a_release_with_invalid_metadata_is_not_passed_over(mirror):
    mirror.pypi("gym", "0.17")
    mirror.pypi("gym", "0.21", ["leaf", 'opencv (>=3.) ; extra == "more"'])
    assert lock(pip=("gym",)).distributions == {"gym": "0.21", "leaf": "3.0"}


def test_a_source_archive_that_does_not_build_here_is_read(mirror):
    broken = {"PKG-INFO": "Name: old\nVersion: 1\n", "setup.py": "raise SystemExit(1)"}
    mirror.pypi("old", "1", source=broken | {"old.egg-info/requires.txt": "leaf<2\n[more]\nmissing\n"})
    assert lock(pip=("old",)).distributions == {"leaf": "1.0", "old": "1"}


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"pip": ("old-stack", "leaf>=2")}, "old-stack.*leaf<2"),
        ({"pip": ("no-such",)}, "no-such"),
        ({"python": "3.12", "conda": ("numpy",)}, "(?s)numpy.*python"),
    ],
)
def test_a_conflict_is_named(mirror, keys, message):
    with pytest.raises(Unsolvable, match=message):
        lock(**keys)


@pytest.mark.parametrize(("blas", "platform"), [("mkl", "linux-aarch64"), ("accelerate", "linux-64")])
def test_a_blas_that_the_platform_lacks_cannot_run_here(blas, platform):
    with pytest.raises(CannotRunHere, match=f"(?i){blas}.*{platform}"):
        lock_for(Environment(blas=blas), platform)


@pytest.mark.parametrize("key", ["channels", "indexes"])
def test_a_server_that_refuses_is_a_failed_build_and_shows_no_password(mirror, key):
    with Server() as private:
        private.login = "me:right"
        address = private.address.replace("://", "://me:hunter2@") + "/simple"
        with pytest.raises(BuildFailed) as failure:
            lock(pip=("secret",), **{key: (address,)})
        private.shutdown()
    assert "hunter2" not in str(failure.value)


def test_platforms_are_understood_in_both_spellings():
    assert conda_platform("linux", "amd64") == conda_platform("Linux", "x86_64") == "linux-64"
    assert conda_platform("linux", "arm64") == conda_platform("Linux", "aarch64") == "linux-aarch64"
    assert conda_platform("Darwin", "arm64") == "osx-arm64"
    with pytest.raises(CannotRunHere, match="WSL"):
        conda_platform("Windows", "AMD64")
