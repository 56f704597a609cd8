import itertools
from dataclasses import replace

import pytest

from envlag.differences.kinds import changes, differences
from envlag.differences.mixes import Mixes
from envlag.jobs.why import coupling, fix, ranking
from envlag.model.environment import Limits
from envlag.model.survey import Profile
from envlag.model.trial import Outcome, SeenLimits
from tests.differences.sides import NETLIB, OPENBLAS, conda, side, survey


def mixes_of(fast, slow):
    return Mixes(fast, slow, changes(fast, slow))


FAST = side(*OPENBLAS, "a 1", "gone 1", blas="openblas", env={"OLD": "x y"}, limits=Limits(cpus=2))
SLOW = side(*NETLIB, "a 2", "new 1", blas="netlib", env={"NEW": "1"}, limits=Limits(cpus=0.5))


def test_every_mix_differs_from_the_fast_side_in_exactly_what_it_takes():
    mixes = mixes_of(FAST, SLOW)
    assert len(mixes.changes) == 7
    for size in range(8):
        for taken in itertools.combinations(mixes.changes, size):
            mix = mixes.mix(taken)
            assert {difference.key for difference in differences(FAST, mix)} == set(taken)
            assert {difference.key for difference in differences(mix, SLOW)} == mixes.changes.keys() - set(
                taken
            )


def groups_of(fast, slow, fast_needs, slow_needs):
    mixes = mixes_of(fast, slow)
    edges = coupling.edges(mixes, (survey(fast, **fast_needs), survey(slow, **slow_needs)))
    return coupling.group(list(mixes.changes), edges)


def with_own(locked, **marks):
    """Its first wheel is the user's own."""
    own, *rest = locked.lock.pypi
    return replace(locked, lock=locked.lock.but(pypi=(own.but(**marks), *rest)))


@pytest.mark.parametrize("marks", [{"goes_first": True}, {"content": "abc"}])
def test_a_projects_own_pins_do_not_tie_it_to_a_release_but_it_still_needs_the_package(marks):
    fast, slow = side("own 1", "core 1"), side("own 2", "core 2", "new 1")
    needs = {"own": ["core==1"]}, {"own": ["core==2", "new==1"]}
    groups = groups_of(with_own(fast, **marks), with_own(slow, **marks), *needs)
    assert len(groups.members) == 3 and groups.requires["package:own"] == {"package:new"}


@pytest.mark.parametrize(
    ("other", "spelled"),
    [("aaa", None), ("bbb", "1 (local bbb)"), ("", "1 (published)")],
)
def test_an_installed_local_package_differs_by_its_files(other, spelled):
    fast, slow = (
        with_own(side("own 1"), origin="installed", sha256="", content=each) for each in ("aaa", other)
    )
    found = [(each.before, each.after) for each in differences(fast, slow)]
    assert found == ([("1 (local aaa)", spelled)] if spelled else [])


def test_a_library_and_its_pinned_core_move_together():
    groups = groups_of(
        side("lib 1", "core 1", "x 1"),
        side("lib 2", "core 2", "x 2"),
        {"lib": ["core==1"]},
        {"lib": ["core==2"]},
    )
    assert groups.members == {"package:core": ("package:core", "package:lib"), "package:x": ("package:x",)}


def test_a_new_dependency_is_required_and_an_old_one_goes_only_with_its_user():
    groups = groups_of(
        side("lib 1", "old 1"),
        side("lib 2", "new 1"),
        {"lib": ["old"]},
        {"lib": ["new", "old; python_version < '3'", "old; extra == 'dev'", "not a requirement !"]},
    )
    assert groups.requires == {
        "package:lib": {"package:new"},
        "package:new": set(),
        "package:old": {"package:lib", "package:new"},
    }


def test_conda_bounds_couple_too():
    fast = side(conda("tool 1", "libz >=1"), conda("libz 1"))
    slow = side(conda("tool 2", "libz >=2"), conda("libz 2"))
    assert groups_of(fast, slow, {}, {}).requires == {"package:libz": set(), "package:tool": {"package:libz"}}


def test_the_fix_is_a_command_for_each_kind():
    mixes = mixes_of(FAST, SLOW)
    assert fix.commands(mixes.fix(list(mixes.changes))) == (
        'conda install -c conda-forge "libblas=*=*openblas"',
        "unset NEW",
        "export OLD='x y'",
        "docker run --cpus 2 ...",
        "pip uninstall new",
        'pip install "a==1" "gone==1"',
    )


def test_the_fixed_environment_undoes_nothing_but_the_cause():
    fixed = fix.environment(mixes_of(FAST, SLOW).fix(["env:NEW"]), SLOW.environment)
    assert fixed == (SLOW.environment.model_copy(update={"env": {}}), True)


def ranked(fast_profile, slow_profile, **slow_outcome):
    evidence = (
        ranking.Evidence(survey(FAST), fast_profile, Outcome(ending="done", wall=1)),
        ranking.Evidence(survey(SLOW), slow_profile, Outcome(ending="done", wall=4, **slow_outcome)),
    )
    return [lead.difference.key for lead in ranking.rank(changes(FAST, SLOW), *evidence)]


def test_the_package_that_holds_the_extra_time_and_the_variable_it_reads_come_first():
    def profile(seconds):
        stacks = {"main (main.py);pack (a/core.py)": seconds, "main (main.py);dgemm_ (libblas.so.3)": 1}
        return Profile(modules=("a", "numpy"), variables={"NEW": ("a",)}, stacks=stacks)

    assert ranked(profile(0.1), profile(3))[:3] == ["env:NEW", "package:a", "blas"]


def test_a_quota_that_is_used_up_comes_first_without_any_profile():
    assert ranked(Profile(), Profile(), cpu=1.9, limits=SeenLimits(cpus=0.5))[0] == "limit:cpus"
