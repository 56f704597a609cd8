import os

import pytest

from envlag.guest.mirror import mirror

MIB = 1024**2


@pytest.fixture
def mirrored(tmp_path):
    """The files that were copied, and the links."""

    def mirrored(sizes, own="."):
        for name, size in sizes.items():
            (path := tmp_path / "source" / name).parent.mkdir(parents=True, exist_ok=True)
            with path.open("wb") as file:
                file.truncate(size)
        mirror(str(tmp_path / "source"), str(copy := tmp_path / "copy"), own)
        paths = [os.path.join(top, name) for top, *names in os.walk(copy) for name in names[0] + names[1]]
        links = {os.path.relpath(path, copy) for path in paths if os.path.islink(path)}
        assert all((copy / name).exists() for name in sizes)
        return {os.path.relpath(path, copy) for path in paths if os.path.isfile(path)} - links, links

    return mirrored


@pytest.mark.parametrize("data", ["data/", "data/deep/", ""])
def test_gigabytes_of_data_are_not_copied_and_what_lies_beside_them_is(mirrored, data):
    shards = {f"{data}{n}.bin": 50 * MIB for n in range(40)}
    small = {"main.py": 1, f"{data}index.json": 1, "out/model.pt": 2 * MIB}
    assert mirrored(shards | small | {".git/HEAD": 1}) == (set(small), {*shards, ".git"})


def test_many_files_cost_few_links_and_leave_the_scripts_own_folder_whole(mirrored):
    images = {f"a/images/{n // 300}/{n}.png": 1 for n in range(1200)}
    own = {"a/scripts/main.py": 1, "a/scripts/model.pt": 2 * MIB, "configs/a.yaml": 1}
    assert mirrored(images | own, "a/scripts") == (set(own), {f"a/images/{n}" for n in range(4)})
