import json
import marshal
import py_compile
import sys

import pytest

from envlag.guest import bytecode


@pytest.mark.parametrize(("installed", "value"), [("x = 2", 1), ("x = 20", 20)], ids=["kept", "changed"])
def test_shipped_bytecode_is_reused_unless_the_installer_changed_its_source(tmp_path, installed, value):
    (source := tmp_path / "module.py").write_text("x = 1")
    py_compile.compile(source, invalidation_mode=py_compile.PycInvalidationMode.TIMESTAMP)
    source.write_text(installed)
    (tmp_path / "jobs").write_text(json.dumps([[str(source), str(tmp_path / "out/module.pyc"), "module.py"]]))
    bytecode.main(str(tmp_path / "jobs"))
    compiled, names = (tmp_path / "out/module.pyc").read_bytes(), {}
    exec(marshal.loads(compiled[16:]), names)
    assert (compiled[4], names["x"]) == (1, value)


def test_a_source_that_names_its_prefix_is_left_for_each_prefix_to_compile(tmp_path):
    (source := tmp_path / "module.py").write_text(f"prefix = {sys.prefix!r}")
    (tmp_path / "jobs").write_text(json.dumps([[str(source), str(tmp_path / "module.pyc"), "module.py"]]))
    bytecode.main(str(tmp_path / "jobs"))
    assert not (tmp_path / "module.pyc").exists()
