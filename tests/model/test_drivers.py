import pytest

from envlag.model.drivers import lacks_kernels


@pytest.mark.parametrize(
    ("cuda", "capability", "use"),
    [
        ("10.2.89", (7, 5), None),
        ("10.2.89", (8, 6), "CUDA 11.0 or later"),
        ("10.1", (12, 0), "CUDA 12.8 or later"),
        ("11.7", (8, 9), None),
        ("11.7", (9, 0), "CUDA 11.8 or later"),
        ("12.6", (10, 0), "CUDA 12.8 or later"),
        ("12.10", (12, 0), None),
        ("12", (12, 0), None),
        ("12.6", (7, 0), None),
        ("13.0", (7, 0), "CUDA 12 or earlier"),
        ("13.0", (7, 5), None),
        ("13.0", (3, 7), "CUDA 11 or earlier"),
        ("cpu", (12, 0), None),
        ("13.0", None, None),
    ],
)
def test_each_cuda_has_kernels_for_a_range_of_cards(cuda, capability, use):
    lack = lacks_kernels(cuda, capability)
    assert (lack and lack[1]) == use
