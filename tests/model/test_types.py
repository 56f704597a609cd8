import pytest

from envlag.differences.kinds import describe
from envlag.model.difference import Difference
from envlag.model.frozen import digest
from envlag.model.trial import Outcome, Phase

PHASES = (
    Phase(name="import", start=0, seconds=1),
    Phase(name="warm-up", start=1, seconds=2),
    Phase(name="solve", start=3, seconds=4, work=8),
)


@pytest.mark.parametrize(
    ("metric", "value"),
    [("time", 0.25), ("memory", 100), ("startup", 1), ("phase:solve", 0.5), ("phase:import", None)],
)
def test_only_a_finished_launch_is_a_sample(metric, value):
    assert Outcome(ending="done", cost=0.25, peak_memory=100, phases=PHASES).value(metric) == value
    assert Outcome(ending="failed", cost=0.25, peak_memory=100, phases=PHASES).value(metric) is None


@pytest.mark.parametrize(
    ("kind", "name", "before", "after", "key", "text"),
    [
        ("blas", "blas", "mkl", "netlib", "blas", "BLAS mkl -> netlib"),
        ("package", "ray", None, "2.9", "package:ray", "ray absent -> 2.9"),
        ("env", "A", "", None, "env:A", 'A "" -> unset'),
    ],
)
def test_a_difference_reads_as_a_change(kind, name, before, after, key, text):
    difference = Difference(kind=kind, name=name, before=before, after=after)
    assert (difference.key, describe(difference)) == (key, text)


def test_a_digest_follows_content_and_not_key_order():
    assert digest({"a": 1, "b": 2}) == digest({"b": 2, "a": 1}) != digest({"a": 1, "b": 3})


@pytest.mark.parametrize(
    ("one", "other", "comparable"),
    [
        ({"unit": "s"}, {"unit": "s/step"}, False),
        ({"dimension": "time"}, {"dimension": ""}, False),
        ({"dimension": "time"}, {"dimension": None}, True),
        ({"comma": "decimal"}, {"comma": "guessed"}, False),
        ({"comma": "decimal"}, {"comma": None}, True),
    ],
)
def test_only_costs_in_one_unit_may_be_divided(one, other, comparable):
    first, second = Outcome(ending="done", **one), Outcome(ending="done", **other)
    assert (not first.mismatch(second)) == (not second.mismatch(first)) == comparable
