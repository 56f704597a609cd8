from envlag.guest.survey import _distribution


def test_a_wheel_that_lists_its_files_with_a_leading_dot_has_its_real_packages(tmp_path):
    (tmp_path / "METADATA").write_text("Name: ray\nVersion: 1.2.0\n")
    (tmp_path / "RECORD").write_text(
        "./ray/__init__.py,,\n\n../../../bin/ray,,\nray-1.2.0.dist-info/RECORD,,\n"
    )
    assert _distribution(str(tmp_path))["tops"] == ["ray"]
