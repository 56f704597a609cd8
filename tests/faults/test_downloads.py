import pytest

from envlag.locking.downloads import stored_at


@pytest.mark.packages
@pytest.mark.parametrize("runtime", ["local"])
def test_only_a_whole_and_sound_download_is_ever_installed(scene, unbuilt):
    def cut_off():
        return b""

    def corrupt():
        return bytes(1000)

    wheel = unbuilt.wheel
    cached = scene.cache / "packages" / wheel.sha256 / wheel.filename
    unbuilt.faults += [cut_off] * 3
    assert "Cannot download" in scene.json(*unbuilt.words, code=3)["failed"][0]["reason"]
    unbuilt.faults += [cut_off, corrupt]
    assert "wrong hash" in scene.json("run", "--resume", scene.run_dir, code=3)["failed"][0]["reason"]
    assert not unbuilt.faults and not cached.exists() and not scene.leftovers()

    # Files of the right size, damaged since they were stored.
    package = min(unbuilt.lock.conda, key=lambda package: package.size)
    conda = scene.cache / "packages" / package.sha256 / package.filename
    conda.parent.unlink()
    for path, size in ((cached, wheel.size), (conda, package.size)):
        path.parent.mkdir()
        path.write_bytes(bytes(size))
    unbuilt.faults.append(cut_off)
    scene.finish()
    assert conda.read_bytes() == stored_at(package.sha256, package.filename).read_bytes()
