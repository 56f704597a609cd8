from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from envlag.config import environment_or_paste
from envlag.config.environments import summarise
from envlag.config.pasted import PasteTranslation
from envlag.config.settings import build_environment
from envlag.model.errors import BadInput
from envlag.pastes.paste import Paste
from envlag.text.files import TextFile
from envlag.text.nodes import argument
from tests.pastes.forms import FORMS, WRAPPINGS
from tests.pastes.test_dependency_files import LOCKS, PIPFILE_LOCK, POETRY_PROJECT, PYPROJECT
from tests.pastes.test_dumps import DUMPS

SEEDED = settings(derandomize=True, deadline=None, database=None, max_examples=20)
NAMES = st.from_regex(r"[a-z][a-z0-9]{0,8}(-[a-z0-9]{1,6}){0,2}", fullmatch=True)
VERSIONS = st.from_regex(r"[1-9][0-9]{0,3}(\.[0-9]){0,3}(rc1|\.post2|\.dev3)?", fullmatch=True)
SAMPLE = {"numpy": "1.26.4", "typing-extensions": "4.9.0", "torch": "2.1.0"}
TEXTS = [form(SAMPLE) for form in FORMS] + [text for text, _ in DUMPS.values()]
TEXTS += [*LOCKS.values(), PIPFILE_LOCK, POETRY_PROJECT, PYPROJECT]
PIECES = st.sampled_from(
    [line for form in FORMS for line in form(SAMPLE).splitlines()]
    + [
        "```",
        "> ",
        "$ pip list",
        "-e ",
        "-r ",
        "-f ",
        " @ ",
        "file:///",
        "git+",
        "; ",
        "\\",
        "[",
        "{",
        "python",
    ]
    + ["'internal_api': ", "version: ", "blas:", "Python version: 3.9.1 (", "==", "=", "+cu121", "*", "\0"]
)


def summary(text):
    found = environment_or_paste.read(TextFile(text, "paste", Path("/missing/paste"), len(text)))
    if isinstance(found, Paste):
        found = PasteTranslation(found, argument("paste"), trusted=False).settings()
    return summarise(build_environment(found))


@pytest.mark.parametrize("form", FORMS)
@SEEDED
@given(st.dictionaries(NAMES, VERSIONS, min_size=1, max_size=6))
def test_any_list_reads_back_the_same(form, packages):
    for wrapping in WRAPPINGS:
        assert summary(wrapping(form(packages)).replace("\r", "")).packages == packages


@settings(SEEDED, max_examples=400)
@given(st.lists(st.tuples(PIECES | st.text(max_size=8), st.sampled_from(["\n", "\n", "", " "])), max_size=12))
def test_arbitrary_text_never_crashes_a_reader(pieces):
    with suppress(BadInput):
        summary("".join(piece + end for piece, end in pieces))


@settings(SEEDED, max_examples=300)
@given(st.sampled_from(TEXTS), st.integers(0, 1200), st.integers(0, 12), PIECES | st.text(max_size=4))
def test_a_damaged_paste_never_crashes_a_reader(text, start, length, insert):
    start %= len(text)
    with suppress(BadInput):
        summary(text[:start] + insert + text[start + length :])
