import shutil

from tests.faults.scene import LAUNCHES


def cut(path):
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])


def test_a_half_written_file_costs_only_what_cannot_be_made_again(scene):
    scene.run(*scene.matrix())
    folder = scene.run_dir
    for name, pattern in (("plan", "run.json"), ("lock", "locks/*"), ("no-lock", "locks/*")):
        (path,) = shutil.copytree(folder, scene.results / name).glob(pattern)
        if name == "no-lock":
            path.unlink()
            assert "has lost the lock" in scene.run("run", "--resume", name, code=2)[1]
        else:
            cut(path)
            for words in (("report", "--run"), ("run", "--resume")):
                assert f"{path} is not JSON" in scene.run(*words, name, code=2)[1]
        assert scene.trials(scene.results / name) == scene.trials(folder)

    whole = scene.trials(folder)
    cut(folder / "result.json")
    cut(folder / "trials/0004.json")
    (folder / "trials/0002.json").write_bytes(bytes(100))  # what a power cut leaves on some file systems
    (folder / "trials/.0005.json.99999999-1.partial").write_text("{")
    runs = scene.json("list")["runs"]
    assert runs[str(scene.results / "plan")] == "cannot be read" and "unfinished" in runs[str(folder)]
    answer = scene.json("report", "--run", folder)
    assert (answer["complete"], answer["launches"]) == (False, 2)
    assert [notice.split()[0] for notice in answer["notices"]] == ["trials/0002.json", "trials/0004.json"]
    answer = scene.json("run", "--resume", folder)
    assert (answer["complete"], answer["launches"]) == (True, LAUNCHES) and not scene.leftovers()
    assert all(scene.trials(folder)[name] == whole[name] for name in ("0001.json", "0003.json"))
