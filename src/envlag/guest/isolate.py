"""Gives a trial on Linux what a container would: its own network, processes and read-only folders."""

from __future__ import annotations

import ctypes
import fcntl
import json
import os
import signal
import socket
import struct
import sys
from typing import Any

_NEW_USER, _NEW_NET = 0x10000000, 0x40000000
_NEW_MOUNTS_NAME_IPC_PIDS = 0x00020000 | 0x04000000 | 0x08000000 | 0x20000000
_READ_ONLY, _REMOUNT, _BIND, _RECURSIVE, _PRIVATE = 1, 32, 4096, 16384, 1 << 18
_PR_SET_PDEATHSIG = 1
_SIOCSIFFLAGS, _UP_LOOPBACK_RUNNING = 0x8914, 0x49


def _call(name: str, *arguments: Any) -> None:
    if getattr(ctypes.CDLL(None, use_errno=True), name)(*arguments):
        raise OSError(ctypes.get_errno(), f"{name}{arguments[:2]}: {os.strerror(ctypes.get_errno())}")


def _mount(source: str, target: str, flags: int, kind: str = "", options: str = "") -> None:
    paths = os.fsencode(source), os.fsencode(target)
    _call("mount", *paths, kind.encode() or None, ctypes.c_ulong(flags), options.encode() or None)


def _bind_read_only(source: str, target: str) -> None:
    _mount(source, target, _BIND | _RECURSIVE)
    # A user namespace may not drop nosuid, nodev or noexec, so they are asked for again.
    _mount("", target, _REMOUNT | _BIND | _READ_ONLY | os.statvfs(target).f_flag & 0b1110)


def _enter_namespaces(network: bool) -> None:
    flags = _NEW_MOUNTS_NAME_IPC_PIDS | (0 if network else _NEW_NET)
    user, group = os.geteuid(), os.getegid()
    try:
        _call("unshare", flags)
    except OSError:
        _call("unshare", flags | _NEW_USER)
        maps = {"setgroups": "deny", "uid_map": f"{user} {user} 1", "gid_map": f"{group} {group} 1"}
        for name, text in maps.items():
            with open(f"/proc/self/{name}", "w") as file:
                file.write(text)
    _mount("", "/", _RECURSIVE | _PRIVATE)
    if not network:
        with socket.socket() as handle:
            fcntl.ioctl(handle, _SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", _UP_LOOPBACK_RUNNING))
        socket.sethostname("localhost")


def _mount_data(root: str, mounts: dict[str, str]) -> None:
    """A root of our own, so that a mount point such as /data need not exist on the host."""
    _mount("tmpfs", root, 0, "tmpfs")
    _graft("/", root, list(mounts.values()))
    for source, target in sorted(mounts.items(), key=lambda mount: mount[1]):
        _make_point(root + target, os.path.isdir(source))
        _bind_read_only(source, root + target)
    os.chroot(root)


def _graft(folder: str, root: str, targets: list[str]) -> None:
    for entry in os.scandir(folder):
        if entry.path in targets:
            continue
        leads_to_target = any(target.startswith(entry.path + "/") for target in targets)
        if entry.is_symlink() and not leads_to_target:
            os.symlink(os.readlink(entry.path), root + entry.path)
            continue
        _make_point(root + entry.path, entry.is_dir())
        if leads_to_target:
            _graft(entry.path, root, targets)
        else:
            _mount(entry.path, root + entry.path, _BIND | _RECURSIVE)


def _make_point(path: str, is_folder: bool) -> None:
    os.makedirs(path if is_folder else os.path.dirname(path), exist_ok=True)
    if not os.path.exists(path):
        open(path, "w").close()


def main(settings_text: str, *command: str) -> None:
    settings = json.loads(settings_text)
    _call("prctl", _PR_SET_PDEATHSIG, signal.SIGKILL, 0, 0, 0)
    _enter_namespaces(settings["network"])
    child = os.fork()
    if child:
        status = os.waitpid(child, 0)[1]
        sys.exit(os.WEXITSTATUS(status) if os.WIFEXITED(status) else 128 + os.WTERMSIG(status))
    # This is process 1 now, and the kernel ends the whole namespace with it.
    _call("prctl", _PR_SET_PDEATHSIG, signal.SIGKILL, 0, 0, 0)
    _mount("proc", "/proc", 0b1110, "proc")
    _mount("tmpfs", "/dev/shm", 0, "tmpfs", f"size={settings['shm']}")
    for folder in settings["writable"]:
        _mount(folder, folder, _BIND)  # it may lie inside a read-only folder
    for folder in settings["read_only"]:
        _bind_read_only(folder, folder)
    if settings["mounts"]:
        _mount_data(settings["root"], settings["mounts"])
    for name in settings.get("unset", ()):
        os.environ.pop(name, None)
    os.chdir(settings["scratch"])
    os.execv(command[0], command)
