"""What the clearing up after a killed envlag must leave alone."""

import shutil

import pytest

from envlag.model.progress import Progress
from envlag.runtimes import leftovers
from envlag.store import cache, temporaries


@pytest.fixture(autouse=True)
def root(tmp_path, monkeypatch):
    monkeypatch.setenv("ENVLAG_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(leftovers, "_sweep_engines", lambda tags: set())
    return tmp_path / "cache"


def abandon(kind, folder):
    folder.mkdir(parents=True)
    temporaries.note(kind, str(folder)).close(settled=False)
    return folder


def test_a_half_built_folder_that_another_envlag_took_over_stays(root):
    taken, left = (abandon("unfinished", root / "folders" / name) for name in ("taken", "left"))
    with cache.exclusive("folder"):
        leftovers.sweep(Progress())
        (taken / cache.FINISHED).touch()
    leftovers.sweep(Progress())
    assert taken.exists() and not left.exists() and not any((root / "temporaries").iterdir())


def test_a_copy_of_the_cache_does_not_clear_up_after_a_living_run(root, tmp_path, monkeypatch):
    with temporaries.folder(tmp_path) as used:
        monkeypatch.setenv("ENVLAG_CACHE", str(shutil.copytree(root, tmp_path / "copy")))
        leftovers.sweep(Progress())
        assert used.exists()


def test_only_the_host_that_left_a_folder_removes_it(root, monkeypatch):
    folder = abandon("folder", root / "workshops/a")
    with monkeypatch.context() as patch:
        patch.setattr("platform.node", lambda: "other.example.org")
        leftovers.sweep(Progress())
    assert folder.exists()
    leftovers.sweep(Progress())
    assert not folder.exists()


def test_the_users_own_files_in_the_cache_stay(root):
    own = [root / "temporaries/tmp-notes.txt", root / "unpacked/.git/HEAD"]
    for file in own:
        file.parent.mkdir(parents=True)
        file.write_text("mine")
    half = abandon("unpacking", root / "unpacked/.python-3.11.9-h1_0Ab3xYz")
    leftovers.sweep(Progress())
    assert all(file.exists() for file in own) and not half.exists()
