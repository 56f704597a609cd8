from datetime import date

import pytest

from envlag.config.environments import dump_environment, load_environment
from envlag.differences.kinds import changes
from envlag.differences.mixes import Mixes
from envlag.differences.slots import Locked
from envlag.jobs.why import fix
from envlag.locking.locks import builder_lock, lock_for
from envlag.model.errors import BuildFailed, Unsolvable
from envlag.model.progress import Progress
from envlag.runtimes.local import LocalRuntime

pytestmark = pytest.mark.slow(seconds=0.5)  # each starts a solver


@pytest.fixture
def pasted(tmp_path):
    def pasted(text, trust=False, **changes):
        (tmp_path / "paste").write_text(text)
        return load_environment(str(tmp_path / "paste"), trust_paste=trust).but(**changes)

    return pasted


def locked(environment):
    lock = lock_for(environment, "linux-64")
    return lock, "\n".join(lock.notes)


def test_what_is_not_pinned_comes_from_the_time_of_the_newest_pin(mirror, pasted):
    mirror.pypi("app", "1.0", ["leaf"], tag="cp310-cp310-manylinux_2_17_x86_64", time="2024-03-01T00:00:00Z")
    lock, notes = locked(pasted("app==1.0+cu121\nprivate==1\nextra-thing==0.9\n-e ./mine"))
    assert lock.distributions == {"app": "1.0", "leaf": "2.0", "extra-thing": "1.0"}
    assert (lock.python, lock.resolved) == ("3.10.4", date(2024, 3, 1))
    for note in ("Python 3.10 is a guess", "plain 1.0", "private==1 is left out", "1.0 in place of ==0.9"):
        assert note in notes
    assert "./mine" in notes
    assert "does not list them: leaf 2.0" in notes


def test_another_platforms_packages_are_mapped_and_the_rest_named(mirror, pasted):
    rows = ["python=3.11.3=h0_0", "numpy=1.26.4=py311h9_0", "blas=1.0=openblas", "leaf=1.0=py311_0"]
    lock, notes = locked(pasted("\n".join(["# platform: win-64", *rows, "vc=14=0", "extra-thing=1.0=h0_0"])))
    assert (lock.distributions, lock.blas) == ({"numpy": "1.26.4", "leaf": "1.0"}, "openblas")
    for note in ("win-64", "macOS: vc", "other builds: numpy", "From pip", "fits: extra-thing", "of 3.11.3"):
        assert note in notes


def test_pins_that_conflict_are_held_but_the_users_own_are_not(mirror, pasted):
    lock, notes = locked(pasted("old-stack==1.0\nleaf==3.0"))
    assert lock.distributions["leaf"] == "3.0"
    assert "conflict: leaf" in notes
    with pytest.raises(Unsolvable):
        locked(pasted("old-stack==1.0", pip=("old-stack==1.0", "leaf==3.0")))


def test_a_marker_that_only_lock_files_may_use_holds_nowhere(mirror, pasted):
    lock, _ = locked(pasted("leaf==1.0; 'docs' in extras\nextra-thing==1.0"))
    assert lock.distributions == {"extra-thing": "1.0"}


@pytest.fixture
def trace(mirror, tmp_path):
    """A file that appears if the build backend of `old` runs."""
    backend = f"open({str(tmp_path / 'ran')!r}, 'w')\nraise SystemExit(1)"
    project = '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]'
    source = {"PKG-INFO": "Name: old\nVersion: 1\n", "pyproject.toml": project, "backend.py": backend}
    mirror.pypi("old", "1", source=source | {"old.egg-info/requires.txt": "leaf<2\n"})
    mirror.pypi("old", "0.1")
    mirror.pypi("user", "1", ["old>=0.5"])
    return tmp_path / "ran"


@pytest.mark.parametrize("text", ["old==1", "old", "user==1"])
def test_a_source_package_is_locked_without_running_it(trace, pasted, text):
    lock, _ = locked(pasted(text))
    assert lock.distributions.items() >= {"old": "1", "leaf": "1.0"}.items()
    assert next(package for package in lock.pypi if package.name == "old").filename == "old-1.tar.gz"
    with pytest.raises(BuildFailed, match="source packages on this host: old"):
        LocalRuntime().build(lock, pasted(text), (), Progress())
    assert not trace.exists()


def test_trust_lets_it_run(trace, pasted):
    locked(pasted("old==1", trust=True))
    assert trace.exists()


def test_a_source_package_is_built_with_the_tools_of_the_pastes_time(mirror, pasted):
    for tool in ("make", "pkg-config", "gcc", "gxx"):
        mirror.conda(tool, "1")
    environment = pasted("extra-thing==1.0")
    assert builder_lock(locked(environment)[0], environment, ["leaf"]).distributions == {"leaf": "1.0"}


def test_a_source_package_cannot_name_an_address_to_build_with(mirror, pasted):
    environment = pasted("leaf==1.0")
    with pytest.raises(Unsolvable, match="--trust-paste"):
        builder_lock(locked(environment)[0], environment, [f"tool @ {mirror.address}/tool.tar.gz"])


@pytest.mark.parametrize("trust", [False, True])
def test_a_page_of_links_is_asked_only_with_trust(mirror, pasted, trust):
    mirror.files["/links"] = b"<html></html>"
    locked(pasted(f"-f {mirror.address}/links\nleaf==1.0", trust=trust))
    assert ("/links" in mirror.asked) == trust


def test_the_fix_for_a_paste_stays_untrusted(trace, pasted, tmp_path):
    texts = (f"old==1\nleaf==1.0\n{name}==1.0" for name in ("extra-thing", "backport"))
    fast, slow = (Locked(environment, locked(environment)[0]) for environment in map(pasted, texts))
    mixes = Mixes(fast, slow, changes(fast, slow))
    fixed, faithful = fix.environment(mixes.fix(list(mixes.changes)[:1]), slow.environment)
    (tmp_path / "fix.yaml").write_text(dump_environment(fixed))
    assert faithful and not trace.exists()
    assert load_environment(str(tmp_path / "fix.yaml")).is_untrusted
