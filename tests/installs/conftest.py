import os
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import pytest

STRANGER = 43210
"""It needs no account."""
SOCKET = Path("/var/run/docker.sock")


@dataclass(frozen=True)
class User:
    python: str
    becoming: dict
    """Arguments for `subprocess`. None are needed where the tests are not run by root."""

    @property
    def uid(self):
        return self.becoming.get("user", os.getuid())

    def own(self, folder):
        for path in [folder, *folder.rglob("*")] if self.becoming else ():
            os.chown(path, self.uid, self.uid, follow_symlinks=False)


@pytest.fixture(scope="module")
def user():
    """Not root, if that can be had. Root's own Python may lie where nobody else can read."""
    groups = [SOCKET.stat().st_gid] if SOCKET.exists() else []
    becoming = {"user": STRANGER, "group": STRANGER, "extra_groups": groups}
    check = "import sys; sys.exit(sys.version_info < (3, 11))"
    for python in (os.path.realpath(sys.executable), "/usr/local/bin/python3", "/usr/bin/python3"):
        try:
            if (
                os.getuid() == 0
                and not subprocess.run([python, "-Ic", check], cwd="/", **becoming).returncode
            ):
                return User(python, becoming)
        except OSError:
            continue
    return User(sys.executable, {})


@pytest.fixture(scope="module")
def place():
    """Any user can enter it, unlike pytest's own folders."""
    folder = Path(tempfile.mkdtemp(prefix="ënvlag tëst ", dir="/tmp")).resolve()
    folder.chmod(0o755)
    yield folder
    shutil.rmtree(folder)
