import fcntl
import os

import pytest

from envlag.measure.turn import host_turn
from envlag.model.progress import Progress
from envlag.store import cache, temporaries


def test_a_user_takes_turns_on_a_file_that_a_secretive_one_made(user, place, monkeypatch):
    if not user.becoming:
        pytest.skip("cannot become another user")
    place.chmod(0o1777)
    monkeypatch.setenv("ENVLAG_TURN", str(place / "turn"))
    mask = os.umask(0o077)
    try:
        with host_turn(Progress()):
            pass
        os.seteuid(user.uid)
        with host_turn(Progress()):
            os.seteuid(0)
            with (place / "turn").open() as other, pytest.raises(BlockingIOError):
                fcntl.flock(other, fcntl.LOCK_EX | fcntl.LOCK_NB)
    finally:
        os.seteuid(0)
        os.umask(mask)


def test_another_users_cache_holds_nothing_to_clear_up(user, tmp_path, monkeypatch):
    if not user.becoming:
        pytest.skip("cannot become another user")
    tmp_path.chmod(0o700)
    monkeypatch.setenv("ENVLAG_CACHE", str(tmp_path / "cache"))
    temporaries.note("folder", str(tmp_path / "left")).close(settled=False)
    os.seteuid(user.uid)
    try:
        found = [*temporaries.abandoned(), *cache.own_folders()]
    finally:
        os.seteuid(0)
    assert found == [] and cache.own_folders()
