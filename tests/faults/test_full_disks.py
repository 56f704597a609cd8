import subprocess
from pathlib import Path

import pytest

CHATTY = "print('x' * 400_000); print('cost 1')"


class SmallDisk:
    """Over one folder, in a mount namespace that only the scene's commands enter."""

    def __init__(self, scene, folder, size):
        self._folder = folder
        folder.mkdir(exist_ok=True)
        links = {path.name: path.readlink() for path in folder.iterdir()}
        script = f'mount -t tmpfs -o size={size} tmpfs "$0" && echo && read _'
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        holder = subprocess.Popen(["unshare", "-rm", "sh", "-c", script, folder], **pipes)
        scene.started.append(holder)
        if not holder.stdout.readline():
            pytest.skip("this host allows no mount namespace")
        enter = ["nsenter", f"--target={holder.pid}", "-U", "-m", "--preserve-credentials"]
        self._enter = scene.prefix = [*enter, f"--wd={scene.folder}"]
        self.seen = Path(f"/proc/{holder.pid}/root{folder}")
        for name, target in links.items():
            (self.seen / name).symlink_to(target)

    def resize(self, size):
        subprocess.run([*self._enter, "mount", "-o", f"remount,size={size}", self._folder], check=True)

    def fill(self):
        with pytest.raises(OSError, match="No space"):
            (self.seen / "ballast").write_bytes(bytes(8 << 20))


def test_results_that_fill_their_disk_keep_what_was_finished(scene):
    disk = SmallDisk(scene, scene.results, "1m")
    words = scene.matrix(script=CHATTY)
    disk.fill()
    assert "is full" in scene.error(scene.start(*words, "--json"), 3)
    (disk.seen / "ballast").unlink()
    assert not list(disk.seen.iterdir())

    said = scene.error(scene.start(*words, "--json"), 3)
    (folder,) = disk.seen.iterdir()
    assert f"{scene.results}/{folder.name}/trials/0003.log is full" in said and "--resume" in said
    assert len(scene.trials(folder)) == 2 and not list(folder.rglob(".*"))
    disk.resize("4m")
    scene.finish(folder)

    report = (folder / "report.html").read_text()
    disk.fill()
    assert "is full" in scene.run("report", code=3)[1]
    assert (folder / "report.html").read_text() == report


def test_a_trial_that_meets_a_full_temporary_folder_is_not_stored_as_failed(scene):
    disk = SmallDisk(scene, scene.temporary, "256k")
    said = scene.error(scene.start(*scene.matrix(script=CHATTY), "--json"), 3)
    assert f"The disk of {scene.temporary} is full" in said
    assert not scene.trials(scene.run_dir) and not list(disk.seen.iterdir())
    disk.resize("64m")
    scene.finish()


@pytest.mark.packages
@pytest.mark.parametrize("runtime", ["local"])
def test_a_cache_that_fills_in_a_build_is_named_and_holds_nothing_partial(scene, unbuilt):
    for name in ("folders", "packages"):  # as conda's packages are linked, and in a download
        disk = SmallDisk(scene, scene.cache / name, "2m")
        words = unbuilt.words if name == "folders" else ("run", "--resume", scene.run_dir)
        said = scene.error(scene.start(*words, "--json"), 3)
        assert f"The disk of {scene.cache / name} is full" in said and "network" not in said
        assert all(path.is_symlink() for path in disk.seen.iterdir()) and not scene.leftovers()
    disk.resize("64m")
    scene.finish()
