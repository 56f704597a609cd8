import json
import marshal
import py_compile

import pytest

from envlag.guest import bytecode


@pytest.mark.parametrize(("installed", "value"), [("x = 2", 1), ("x = 20", 20)], ids=["kept", "prefixed"])
def test_shipped_bytecode_is_reused_unless_the_installer_changed_its_source(tmp_path, installed, value):
    (source := tmp_path / "module.py").write_text("x = 1")
    py_compile.compile(source, invalidation_mode=py_compile.PycInvalidationMode.TIMESTAMP)
    source.write_text(installed)
    (tmp_path / "jobs").write_text(json.dumps([[str(source), str(tmp_path / "out/module.pyc"), "module.py"]]))
    bytecode.main(str(tmp_path / "jobs"))
    compiled, names = (tmp_path / "out/module.pyc").read_bytes(), {}
    exec(marshal.loads(compiled[16:]), names)
    assert (compiled[4], names["x"]) == (1, value)
