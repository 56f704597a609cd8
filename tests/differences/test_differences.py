from envlag.differences.kinds import describe, differences, unasked
from envlag.model.environment import Limits
from tests.differences.sides import NETLIB, OPENBLAS, conda, side


def spelled(before, after):
    return [describe(difference) for difference in differences(before, after)]


def test_every_kind_is_listed():
    before = side("a 1", "gone 1", "same 1", env={"X": "1"}, params={"lr": 0.1})
    after = side(
        "a 2", "new 1", "same 1", python="3.11.10", limits=Limits(memory=2**31), params={"lr": 1}, base="b"
    )
    assert spelled(before, after) == [
        "Python 3.11.9 -> 3.11.10",
        "a 1 -> 2",
        "gone 1 -> absent",
        "new absent -> 1",
        "base unset -> b",
        "X 1 -> unset",
        "limit memory unset -> 2g",
        "parameter lr 0.1 -> 1",
    ]
    assert spelled(before, before) == []


def test_the_blas_packages_and_what_only_they_need_count_as_one():
    assert spelled(side(*OPENBLAS, blas="openblas"), side(*NETLIB, blas="netlib")) == [
        "BLAS openblas -> netlib"
    ]
    assert spelled(side(*OPENBLAS, blas="openblas"), side("numpy 2.0", blas="pip")) == [
        "BLAS openblas -> pip"
    ]


def test_another_release_of_the_same_blas_is_named():
    newer = (OPENBLAS[0], conda("libopenblas 0.3.30", "libgfortran"), *OPENBLAS[2:])
    assert spelled(side(*OPENBLAS, blas="openblas"), side(*newer, blas="openblas")) == [
        "BLAS openblas (libopenblas 0.3.29) -> openblas (libopenblas 0.3.30)"
    ]


def test_the_same_versions_built_for_another_python_are_no_difference():
    old = side("lz4 4 cp310-cp310-linux_x86_64", conda("x 1 py310h1_0", provides="x"), python="3.10.1")
    new = side("lz4 4 cp311-cp311-linux_x86_64", conda("x 1 py311h2_0", provides="x"))
    assert spelled(old, new) == ["Python 3.10.1 -> 3.11.9"]


def test_what_the_solver_brought_along_is_told_from_what_was_asked():
    def cell(packages, blas, build):
        found = side(*packages, conda(f"pytorch 2 {build}", provides="torch"), blas=blas)
        return type(found)(found.environment.model_copy(update={"blas": blas}), found.lock)

    found = unasked(cell(OPENBLAS, "openblas", "generic"), cell(NETLIB, "netlib", "mkl"))
    assert [describe(difference) for difference in found] == ["torch 2 (generic) -> 2 (mkl)"]


def test_secrets_are_masked_and_still_differ():
    variables = {"WANDB_API_KEY": "abc123", "DB": "pg://me:pw@example.org/x", "TOKEN_LIMIT": "4"}
    assert spelled(side(env={"WANDB_API_KEY": "other1"}), side(env=variables)) == [
        "DB unset -> pg://***@example.org/x",
        "TOKEN_LIMIT unset -> 4",
        "WANDB_API_KEY *** -> ***",
    ]
