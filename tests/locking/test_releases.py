import pytest

from envlag.locking import releases
from envlag.locking.locks import builder_lock, lock_for
from envlag.locking.specs import satisfies, spec_name
from envlag.model.environment import Environment
from envlag.model.errors import Unsolvable
from envlag.model.lock import CondaPackage, Lock, PypiPackage

PLAIN = Environment()


def lock(**keys):
    return lock_for(Environment(**keys), "linux-64")


def bare(python):
    return Lock(platform="linux-64", python=python)


def test_releases_are_final_and_in_order(mirror):
    mirror.pypi("leaf", "10.0")
    mirror.pypi("leaf", "4.0", yanked=True)
    mirror.pypi("leaf", "11.0rc1")
    assert releases.releases("Leaf", PLAIN) == ["1.0", "2.0", "3.0", "10.0"]
    assert releases.releases("no-such", PLAIN) == []


def test_a_release_is_a_wheel_or_else_the_source(mirror):
    assert "cp311" in releases.release("numpy", "2.1", bare("3.11.9"), PLAIN).filename
    assert releases.release("numpy", "2.1.0", bare("3.10.4"), PLAIN).is_source
    assert releases.release("numpy", "2.0.0", bare("3.12.1"), PLAIN) is None


def test_requirements_follow_the_locks_python_and_leave_out_extras(mirror):
    trainer = releases.release("trainer", "1.0", bare("3.11.9"), PLAIN)
    for python, expected in (("3.11.9", ["torch", "leaf"]), ("3.10.4", ["torch", "leaf", "backport"])):
        assert [wanted.name for wanted in releases.requirements(trainer, bare(python), PLAIN)] == expected


def test_another_python_gets_the_wheel_that_an_installer_would_pick_there(mirror):
    mirror.pypi("leaf", "3.0", tag="cp310-cp310-manylinux_2_17_x86_64")
    leaf, numpy = lock(pip=("leaf", "numpy")).pypi
    assert leaf.filename == "leaf-3.0-py3-none-any.whl"
    assert releases.refitted(leaf, bare("3.10.4"), PLAIN).filename.startswith("leaf-3.0-cp310")
    assert releases.refitted(leaf, bare("3.12.1"), PLAIN) == leaf
    with pytest.raises(Unsolvable, match=r"numpy 2\.1\.0 has no wheel for Python 3\.10"):
        releases.refitted(numpy, bare("3.10.4"), PLAIN)


def test_conda_releases_fit_the_locks_python(mirror):
    found = releases.conda_releases("numpy", lock(python="3.10", blas="netlib"), PLAIN)
    assert [(p.build, p.provides) for p in found] == [("py310", {"numpy": v}) for v in ("1.26.4", "2.0.0")]


def test_an_installed_environment_gets_files_where_there_are_any(mirror):
    installed = [PypiPackage(name=name, version="1.0", origin="installed") for name in ("leaf", "private")]
    conda = [CondaPackage(name="libblas", version="3.9.0", build=build) for build in ("0_netlib", "own")]
    existing = Lock(platform="linux-64", python="3.11.3", conda=conda, pypi=installed)
    pinned = releases.pin_installed(existing, PLAIN)
    assert pinned.python == "3.11.2"
    assert [bool(package.sha256) for package in pinned.packages] == [True, False, True, True, False]


def test_a_builder_has_the_same_python_and_numpy(mirror):
    for name in ("gcc", "gxx", "make", "pkg-config"):
        mirror.conda(name, "1")
    target = lock(python="3.11.2", blas="netlib", pip=("numpy<2",))
    builder = builder_lock(target, PLAIN, ["numpy", "leaf"])
    assert [package.name for package in builder.conda] == ["gcc", "gxx", "make", "pkg-config", "python"]
    assert (builder.python, builder.distributions) == ("3.11.2", {"leaf": "3.0", "numpy": "1.26.4"})


@pytest.mark.parametrize(
    ("spec", "expected"),
    [("libblas", True), ("libblas=*=*mkl", False), ("libblas >=3.9,<4.0a0 *_netlib", True), ("blas", False)],
)
def test_a_spec_is_matched_by_name_version_and_build(spec, expected):
    assert satisfies(spec, CondaPackage(name="libblas", version="3.9.0", build="5_netlib")) is expected


def test_a_spec_is_named_without_its_channel():
    assert spec_name("conda-forge::PyTorch[build=cpu*]") == "pytorch"
