import io
import os
import tracemalloc

import pytest

from envlag.guest.output import Output


def test_a_flood_of_numbers_takes_bounded_memory_and_keeps_its_median(tmp_path, monkeypatch):
    monkeypatch.setattr("envlag.guest.output._MOST_NUMBERS", 2000)
    (tmp_path / "out").write_text("".join(f"{number}\n" for number in range(60_000)))
    output = Output(io.BytesIO(), r"\d+", None, 0, lambda: None)
    descriptor = os.open(tmp_path / "out", os.O_RDONLY)
    tracemalloc.start()
    output.read(descriptor)
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    os.close(descriptor)
    assert held < 1_000_000
    assert output.number() == pytest.approx(30_000, rel=0.15)
