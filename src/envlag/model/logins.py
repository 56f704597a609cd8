"""Keeps the login in an address out of what is shown."""

import re

_LOGIN = re.compile(r"(?<=://)[^\s/]+(?=@)")


def mask_logins(text: str) -> str:
    return _LOGIN.sub("***", text)
