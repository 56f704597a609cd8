"""The parts of an address that let its holder in."""

import re
from collections.abc import Iterator

# A password may hold a slash, but `host:8080/repo.git@v1` is a port, a path and a revision.
_LOGIN = re.compile(
    r"""(?<=://)(?:[^\s/]+(?=@)|[^\s/:@\[]{0,99}:(?!\d+/)[^\s@"']{1,200}+(?=@)"""
    r"""|[\w-]{0,99}:[^\s@"']{1,200}+(?=@[\w.-]{1,99}\.[a-z]{2,}(?![\w.-])))"""
)
# An index keeps the sources of tqdm under /source/t/tqdm/.
_CONDA_TOKEN = re.compile(r"(://[^\s/]+(?:/[^\s/]+){0,8}?)(?<!/source)/t/([^\s/]+)(?=/)")


def mask_logins(text: str) -> str:
    return _CONDA_TOKEN.sub(r"\1/t/***", _LOGIN.sub("***", text)) if "://" in text else text


def drop_logins(text: str) -> str:
    """Every address in `text` still leads where it did."""
    return _CONDA_TOKEN.sub(r"\1", _LOGIN.sub("", text).replace("://@", "://"))


def passwords(text: str) -> Iterator[str]:
    """A login without a password is a token, unless it is as short as a user's name."""
    for login in _LOGIN.findall(text):
        user, colon, password = login.partition(":")
        yield from [password] if colon else [user] * (len(user) >= 16)
    yield from (token for _, token in _CONDA_TOKEN.findall(text))
