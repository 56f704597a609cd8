import os
import tarfile

from hypothesis import given, settings
from hypothesis import strategies as st

from envlag.runtimes.docker.layers import shared_stages, to_remove, write_archive

BIG = 10 * 1024**2


def test_what_most_images_share_goes_lowest_and_each_image_finds_the_same_stages():
    images = [{"ray", "torch", "openblas"}, {"ray", "torch", "netlib"}, {"ray", "torch-mkl", "mkl"}]
    stages = [shared_stages(dict.fromkeys(image, BIG), images) for image in images]
    assert stages == [[{"ray"}, {"ray", "torch"}], [{"ray"}, {"ray", "torch"}], [{"ray"}]]


def test_a_few_bytes_are_not_worth_a_layer():
    assert shared_stages({"six": 100, "a": BIG}, [{"six", "b"}]) == []


paths = st.sets(st.lists(st.sampled_from("ab"), max_size=3).map(lambda parts: "/".join([*parts, "f"])))


@given(paths, paths)
@settings(derandomize=True, deadline=None)
def test_removal_takes_exactly_what_is_gone(gone, staying):
    removed = to_remove(gone, staying)
    taken = {path for path in gone | staying if any(f"{path}/".startswith(f"{top}/") for top in removed)}
    assert taken == gone - staying


def test_a_removed_package_leaves_no_empty_folder_to_import():
    assert to_remove(["site/old/a.py", "site/old/sub/b.py"], ["site/kept/a.py"]) == ["site/old"]


def test_a_layer_holds_nothing_of_the_hosts_user_umask_or_clock(tmp_path):
    source = tmp_path / "program"
    source.write_text("x")
    source.chmod(0o700)
    write_archive(tmp_path / "one.tar", {"opt/program": str(source)})
    os.utime(source, (5, 5))
    write_archive(tmp_path / "two.tar", {"opt/program": str(source)})
    assert (tmp_path / "one.tar").read_bytes() == (tmp_path / "two.tar").read_bytes()
    with tarfile.open(tmp_path / "one.tar") as tar:
        assert [(m.name, m.mode, m.uid) for m in tar] == [("opt", 0o755, 0), ("opt/program", 0o755, 0)]
