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
    prefix = os.path.dirname(os.path.dirname(sys.executable))
    scripts = sorted(glob.glob(os.path.join(glob.escape(prefix), "etc/conda/activate.d/*.sh")))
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
