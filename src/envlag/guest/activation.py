"""The variables that `conda activate` would set. MKL's interface, for one, depends on them."""

from __future__ import annotations

import glob
import json
import os
import shutil
import subprocess
import sys

_SHELL_OWN = ("PWD", "OLDPWD", "SHLVL", "_", "LC_CTYPE", "__CF_USER_TEXT_ENCODING")
_SOURCE_ALL = 'python=$1; shift; for script; do . "$script" >/dev/null; done; exec "$python" -I -S -c "$0"'


def activated(variables: dict[str, str]) -> dict[str, str]:
    prefix, scripts = _prefix(), _held("etc/conda/activate.d/*.sh")
    shell = shutil.which("bash") or shutil.which("sh")
    if not scripts or not shell or variables.get("CONDA_PREFIX") == prefix:
        return variables
    before = dict(variables, CONDA_PREFIX=prefix)
    show = "import json, os; print(json.dumps(dict(os.environ)))"
    done = subprocess.run(
        [shell, "-c", _SOURCE_ALL, show, sys.executable, *scripts],
        env=before,
        stdin=subprocess.DEVNULL,
        capture_output=True,
    )
    if done.returncode:
        raise OSError("conda's activation scripts failed: " + done.stderr.decode(errors="replace")[-500:])
    after = json.loads(done.stdout)
    return dict(before, **{name: value for name, value in after.items() if name not in _SHELL_OWN})


def finding_cuda(variables: dict[str, str]) -> dict[str, str]:
    """TensorFlow's wheels look for CUDA only on the library path, and conda does not put it there."""
    if not (_held("lib/libcudart.so*") and _held("lib/python*/site-packages/tensorflow")):
        return variables
    folders = filter(None, [variables.get("LD_LIBRARY_PATH"), os.path.join(_prefix(), "lib")])
    return dict(variables, LD_LIBRARY_PATH=os.pathsep.join(folders))


def _prefix() -> str:
    return os.path.dirname(os.path.dirname(sys.executable))


def _held(pattern: str) -> list[str]:
    return sorted(glob.glob(os.path.join(glob.escape(_prefix()), pattern)))
