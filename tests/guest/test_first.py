import subprocess
import sys

import pytest

from envlag.runtimes.contents.assembly import _put_first


@pytest.mark.parametrize(
    ("file", "taken"),
    [("own.py", "site"), ("own/__init__.py", "site"), ("own/part.py", "site"), ("tests/__init__.py", "work")],
)
def test_a_sides_project_is_imported_before_the_working_folders_copy(write, tmp_path, file, taken):
    for place in ("site", "work"):
        write(f"{place}/{file}", f"print({place!r})")
    _put_first("my-project", tmp_path / "site")
    module = file.removesuffix(".py").removesuffix("/__init__").replace("/", ".")
    code = f"import site; site.addsitedir('../site'); import {module}"
    assert subprocess.check_output([sys.executable, "-S", "-c", code], cwd="work", text=True) == f"{taken}\n"
