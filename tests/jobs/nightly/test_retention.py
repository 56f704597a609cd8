import shutil
from datetime import UTC, datetime, timedelta

from envlag.jobs.nightly.state import keep_only
from envlag.model.environment import Environment
from envlag.model.lock import Lock
from envlag.model.matrix import Matrix
from envlag.model.night import Night
from envlag.model.nightly import Image, NightPlan, Snapshot
from envlag.model.progress import Progress
from envlag.runtimes import hardware
from envlag.store import cache
from envlag.store.baselines import Baselines
from envlag.store.night_folders import NightFolder
from envlag.store.nights import State

NOW = datetime(2025, 6, 1, tzinfo=UTC)


def plan(root, days_ago=0, matrix="m"):
    empty = Matrix(name=matrix, cells=(), scenarios=())
    return NightPlan(started=NOW - timedelta(days_ago), matrix=empty, state=root, budget=1)


def state(root, matrix):
    baselines = Baselines(State.of(root, matrix))
    baselines.state.write_night(Night(matrix=matrix, started=NOW))
    return baselines


def test_only_old_folders_of_this_state_go_and_never_one_in_use(tmp_path):
    root = tmp_path / "state"
    plans = {
        "old": plan(root, 9),
        "running": plan(root, 8),
        "another matrix": plan(root, 7, "other"),
        "another state": plan(tmp_path / "elsewhere", 6),
        "recent": plan(root, 1),
        "tonight": plan(root),
    }
    folders = {name: NightFolder.create(each) for name, each in plans.items()}
    for name in ("old", "tonight"):
        folders[f"copy of {name}"] = NightFolder(path := folders[name].path.with_suffix(".saved"))
        shutil.copytree(folders[name].path, path)
    with folders["running"].held():
        keep_only(plans["tonight"], state(root, "m"), 2, Progress())
    assert [name for name, folder in folders.items() if not folder.path.exists()] == ["old"]


def test_only_an_unneeded_image_that_nightly_built_here_goes(tmp_path, monkeypatch):
    monkeypatch.setenv("ENVLAG_CACHE", str(tmp_path / "cache"))
    root, folders = tmp_path / "state", {}
    ours, theirs = state(root, "m"), state(root, "other")

    def image(name, parent=None, accepted_in=None, **keys):
        lock = Lock(platform="linux-64", python=name)
        snapshot = Snapshot(day=NOW.date(), environment=Environment(), lock=lock)
        folders[name] = (parent or cache.folder("folders")) / name
        folders[name].mkdir()
        usual = {"host": hardware.describe(None).id, "built": True, "used": NOW - timedelta(5)}
        ours.note_image(
            Image(name=str(folders[name]), runtime="local", contents=snapshot.contents, **usual | keys)
        )
        if accepted_in:
            accepted_in.accept(name, snapshot)

    image("old")
    image("found there", built=False)
    image("used tonight", used=NOW)
    image("on another host", host="another")
    image("accepted", accepted_in=ours)
    image("accepted by another matrix", accepted_in=theirs)
    image("outside the cache", parent=tmp_path)
    keep_only(plan(root), ours, 1, Progress())
    assert [name for name, folder in folders.items() if not folder.exists()] == ["old"]
