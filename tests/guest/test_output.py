import io
import os
import random

import pytest

from envlag.guest.output import Output
from envlag.model.scenario import Scenario
from envlag.runtimes.outcomes import read_numbers


def test_a_flood_of_numbers_takes_bounded_room_and_keeps_its_mean(tmp_path, monkeypatch):
    monkeypatch.setattr("envlag.guest.output._ALL_KEPT", 10_000)
    monkeypatch.setattr(random, "random", random.Random(1).random)
    (tmp_path / "out").write_text("".join(f"{number}\n" for number in range(60_000)))
    request, kept = {"number": r"\d+", "nearly": None, "until": None, "marks": [r"\d+"]}, io.BytesIO()
    descriptor = os.open(tmp_path / "out", os.O_RDONLY)
    Output(io.BytesIO(), kept, request, lambda is_last: None).read(descriptor)
    os.close(descriptor)
    assert kept.tell() < 100_000
    printed = read_numbers(
        Scenario(name="it", folder=tmp_path, cost=r"\d+"), kept.getvalue().decode(), "", str
    )
    assert (printed.cost, printed.matches) == pytest.approx((30_000, 60_000), rel=0.05)
