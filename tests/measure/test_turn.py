import fcntl

import pytest

from envlag.measure.turn import host_turn
from envlag.model.errors import BadInput
from envlag.model.progress import Progress


def test_the_turn_is_held_on_the_file_that_the_variable_names(tmp_path, monkeypatch):
    monkeypatch.setenv("ENVLAG_TURN", str(tmp_path / "turn"))
    with host_turn(Progress()), (tmp_path / "turn").open() as other, pytest.raises(BlockingIOError):
        fcntl.flock(other, fcntl.LOCK_EX | fcntl.LOCK_NB)


def test_a_file_that_cannot_be_made_is_named(tmp_path, monkeypatch):
    monkeypatch.setenv("ENVLAG_TURN", str(tmp_path / "missing" / "turn"))
    with pytest.raises(BadInput, match="missing/turn"), host_turn(Progress()):
        pass
