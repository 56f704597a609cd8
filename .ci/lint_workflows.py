"""Runs actionlint and shellcheck, which envlag itself fetches from conda-forge. `--save` locks them anew."""

import platform as host
import subprocess
import sys
import tempfile
from pathlib import Path

from envlag.locking import conda_packages, locks
from envlag.locking.platforms import conda_platform
from envlag.model.errors import EnvlagError
from envlag.model.frozen import digest
from envlag.store import cache

TOOLS = ["actionlint", "shellcheck"]
ROOT = Path(__file__).absolute().parent.parent
LOCKS = ROOT / ".ci" / "tools.locks"
PLATFORM = conda_platform(host.system(), host.machine())


def installed() -> Path:
    packages = locks.solve_conda(TOOLS, PLATFORM, beside=LOCKS)
    folder = cache.folder("tools") / digest([package.identity for package in packages])
    with cache.exclusive("tools"):
        if not folder.exists():
            partial = Path(tempfile.mkdtemp(dir=folder.parent))
            conda_packages.install(
                packages, partial, prefix=str(folder), platform=PLATFORM, channels=(), progress=lambda _: None
            )
            partial.rename(folder)
    return folder / "bin"


def main(arguments: list[str]) -> int:
    if arguments == ["--save"]:
        locks.solve_conda(TOOLS, PLATFORM, refresh=True)
        print(locks.save_conda(TOOLS, PLATFORM, beside=LOCKS))
        return 0
    tools = installed()
    workflows = arguments or sorted((ROOT / ".github" / "workflows").glob("*.yml"))
    settings = [f"-shellcheck={tools / 'shellcheck'}", "-config-file=.github/actionlint.yaml"]
    commands = [
        [tools / "actionlint", *settings, *workflows],
        [tools / "shellcheck", "inv", ".ci/run", ".ci/state"],
    ]
    return max(abs(subprocess.call(command, cwd=ROOT)) for command in commands)


if __name__ == "__main__":
    try:
        sys.exit(main(sys.argv[1:]))
    except EnvlagError as error:
        sys.exit(f"Cannot get {' and '.join(TOOLS)}. {error}")
