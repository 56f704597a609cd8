import subprocess
from pathlib import Path

import pytest

from tests.cli.conftest import COMMAND
from tests.faults.scene import LAUNCHES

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


@pytest.mark.packages
@pytest.mark.parametrize("runtime", ["local"])
def test_a_disk_that_fills_as_packages_unpack_is_not_the_cells_fault(scene, unbuilt):
    (scene.cache / "unpacked").unlink()
    disk = SmallDisk(scene, scene.cache / "unpacked", "40m")
    said = scene.error(scene.start(*unbuilt.words, "--json"), 3)
    assert f"The disk of {scene.cache / 'unpacked'} is full" in said
    disk.resize("1g")
    scene.finish()


SMALL_LAYER = """
from envlag.runtimes.docker import runtime
limits = runtime._limits
runtime._limits = lambda *given: limits(*given) | {"tmpfs": {"/tmp": "size=2m"}}
"""


@pytest.mark.engine
@pytest.mark.parametrize("filler", ["the script", "the copy of its folder"])
def test_a_container_that_fills_the_engines_disk_is_not_stored_as_failed(scene, filler):
    words = scene.matrix("docker", "open('out', 'wb').write(bytes(3 << 20)); print('cost 1')")
    if filler != "the script":
        (scene.folder / "data").write_bytes(bytes(3 << 20))
    process = scene.start(*words, "--json", command=[*COMMAND[:-1], SMALL_LAYER + COMMAND[-1]])
    assert "The disk of the Docker engine is full" in scene.error(process, 3)
    scene.finish()


def test_a_resumed_night_goes_back_to_the_cell_that_met_a_full_disk(scene):
    disk = SmallDisk(scene, scene.temporary, "256k")
    _, *matrix = scene.matrix(script=CHATTY)
    first = scene.json("nightly", *matrix, code=3)
    assert "is full" in str(first["failed"]) and not first["launches"]
    disk.resize("64m")
    second = scene.json("nightly", "--resume", first["run_dir"])
    assert not second["failed"] and second["launches"] == LAUNCHES
