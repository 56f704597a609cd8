from typing import Literal

import pytest

from envlag.model.frozen import Frozen


class Word:
    interrupts = False

    def __repr__(self):
        if self.interrupts:
            raise KeyboardInterrupt
        return "word"


def test_ctrl_c_while_a_type_is_first_used_is_still_ctrl_c(monkeypatch):
    word = Word()

    class Late(Frozen):
        field: Literal[word]

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Word, "interrupts", True)
        Late(field=word)
    assert Late(field=word).field is word
