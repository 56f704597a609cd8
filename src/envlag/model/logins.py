"""Keeps the login in an address, and the value of a secret setting, out of what is shown."""

import re

_LOGIN = re.compile(r"(?<=://)[^\s/]+(?=@)")
_SECRET_NAME = re.compile(
    r"(?:^|_)(?:API_?KEY|KEY|TOKEN|SECRET|PASSWORD|PASSWD|PASS|CREDENTIALS?|AUTH)(?:_|$)", re.I
)


def mask_logins(text: str) -> str:
    return _LOGIN.sub("***", text)


def masked(name: str, value: str) -> str:
    """A flag or a count is no secret, whatever its name: TOKEN_LIMIT=4."""
    is_secret = _SECRET_NAME.search(name) and not re.fullmatch(r"\d{0,7}|(?i:true|false)", value)
    return "***" if is_secret else mask_logins(value)
