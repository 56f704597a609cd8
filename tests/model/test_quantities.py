import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from envlag.model.quantities import exact_size, format_duration, format_size, parse_duration, parse_size


@pytest.mark.parametrize(
    ("text", "size"), [("512m", 512 * 1024**2), ("2GiB", 2 * 1024**3), ("1.5 KB", 1536), ("100", 100)]
)
def test_sizes_are_in_powers_of_1024(text, size):
    assert parse_size(text) == size


@pytest.mark.parametrize("text", ["", "-1g", "1,5g", "g", "2 gigs"])
def test_refuses_what_is_not_a_size(text):
    with pytest.raises(ValueError, match="not a size"):
        parse_size(text)


@settings(derandomize=True, database=None)
@given(st.integers(1, 2**20), st.integers(0, 3))
def test_an_exact_size_reads_back_unchanged(count, power):
    assert parse_size(exact_size(count * 1024**power)) == count * 1024**power


@pytest.mark.parametrize(("text", "seconds"), [("90", 90), ("10m", 600), ("1h 30min", 5400), ("500ms", 0.5)])
def test_durations_add_up_their_parts(text, seconds):
    assert parse_duration(text) == seconds


@pytest.mark.parametrize("text", ["", "0s", "-5", "1h30", "soon"])
def test_refuses_what_is_not_a_duration(text):
    with pytest.raises(ValueError, match="duration"):
        parse_duration(text)


def test_quantities_are_shown_in_the_unit_that_fits():
    assert [format_size(size) for size in (2048, 5 * 1024**2, 1.5 * 1024**3)] == ["2 KiB", "5 MiB", "1.5 GiB"]
    assert [format_duration(time) for time in (1.23, 42, 59.7, 3720)] == ["1.2s", "42s", "1m00s", "1h02m"]
