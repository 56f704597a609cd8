"""Reads files that may be missing, as most under /proc and /sys are on one system or another."""


def read(path: str) -> str:
    try:
        with open(path, errors="replace") as file:
            return file.read()
    except OSError:
        return ""
