import os
from pathlib import Path

import pytest

from envlag.measure.cluster.parcels import MOST_BYTES, Packer, Site, still_there, unpack
from envlag.model.environment import Environment
from envlag.model.errors import BadInput
from envlag.model.scenario import Scenario


def write(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(name)


def test_a_scenario_arrives_with_its_modes_and_links_and_without_machinery(tmp_path):
    folder = tmp_path / "code"
    write(folder, "run.sh", "data/ä.csv", ".git/HEAD", "env/pyvenv.cfg", "../outside.txt")
    (folder / "run.sh").chmod(0o755)
    (folder / "inner").symlink_to(folder / "data")
    (folder / "outer").symlink_to("../outside.txt")
    (folder / "loop").symlink_to(".")
    os.mkfifo(folder / "pipe")
    scenario, site = Scenario(name="s", folder=folder), Site(tmp_path / "node", Path("/results"))
    unpack(Packer().scenario(scenario), site.given)
    there = site.scenario(scenario).folder
    assert sorted(os.listdir(there)) == ["data", "inner", "loop", "outer", "run.sh"]
    assert os.access(there / "run.sh", os.X_OK) and (there / "inner").resolve() == there / "data"
    assert (there / "outer").read_text() == "../outside.txt" and not (there / "outer").is_symlink()


def test_the_results_beside_a_script_stay_behind(tmp_path):
    write(tmp_path, "train.py", "results/old/run.json")
    assert set(Packer().scenario(Scenario(name="s", folder=tmp_path))) == {
        str(tmp_path),
        f"{tmp_path}/train.py",
    }


def test_a_large_scenario_is_refused_and_a_large_mount_is_left_to_the_host(tmp_path):
    write(tmp_path, "big/weights")
    os.truncate(tmp_path / "big/weights", MOST_BYTES + 1)
    assert Packer().mount(f"{tmp_path}/big") is None
    with pytest.raises(BadInput, match="big is too large to send to the cluster"):
        Packer().scenario(Scenario(name="s", folder=tmp_path / "big"))


def test_an_environments_paths_move_to_the_node_and_back(tmp_path):
    write(tmp_path, "a-1-py3-none-any.whl", "project/pyproject.toml", "project/build/old.py")
    pip = ("numpy>=2", f"{tmp_path}/a-1-py3-none-any.whl[fast]", f"{tmp_path}/project")
    environment = Environment(pip=pip, mounts={"/small": "/a", "/large": "/b"})
    site = Site(tmp_path / "node", Path("/results"), frozenset({"/large"}))
    unpack(Packer().packages(environment), site.given)
    moved = site.environment(environment)
    assert moved.mounts == {f"{site.given}/small": "/a", "/large": "/b"}
    assert still_there(moved) == moved.model_copy(update={"mounts": {}}) and moved.pip != pip
    assert os.listdir(moved.pip[2]) == ["pyproject.toml"]
    assert Environment.model_validate_json(site.for_driver(moved.model_dump_json().encode())) == environment
