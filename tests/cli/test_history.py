import json
from pathlib import Path

import pytest

from benchmarks.history import record
from envlag.store.nights import State, state_root
from tests.jobs.nightly.made_up_nights import SCIPY, hostile, night


def stored(nights):
    return [State.of(state_root(), each.matrix).write_night(each) for each in nights]


@pytest.mark.fast
def test_the_table_and_the_json_tell_the_same_nights(shell, monkeypatch):
    monkeypatch.setenv("COLUMNS", "160")
    stored([night(0, status="first"), night(1, ratio=5, causes=(SCIPY,), lock="l", changes=("zlib 1 -> 2",))])
    out, _ = shell.run("history")
    assert out.lstrip().startswith(
        "train in mkl is 5.0x slower than its accepted lock since 2025-03-02: scipy 1.14.1"
    )
    assert "2025-03-02 new regression 5.0x 1.00 s 5.00 s cause: scipy" in " ".join(out.split())
    document = shell.json("history", "--last", 1, "--matrix", "gone/m.yaml", "--out", "new/page.html")
    (only,) = document["trends"][0]["nights"]
    assert (only["day"], only["ratio"], only["cost"]) == ("2025-03-02", 5, 5)
    assert only["marks"] == {"cause": ["scipy 1.14.1 -> 1.15.0"], "packages": ["zlib 1 -> 2"]}
    assert Path(document["report"]) == shell.folder / "new/page.html"
    assert "scipy" in Path(document["report"]).read_text()


def test_many_cells_get_a_line_each_on_a_narrow_terminal(shell, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    record(shell.folder, 5, 40)
    out, _ = shell.run("history", "--state", ".")
    assert [line.split()[:2] for line in out.splitlines()[5:45]] == [
        [f"cell-{n}", "scenario-0"] for n in range(40)
    ]


def test_cells_are_chosen_as_in_other_tasks(shell):
    names = ["mkl,THREADS=1", "mkl,THREADS=2", "blis,THREADS=2", "ray[rllib]==2.9"]
    stored([night(number / 100, name=name) for number, name in enumerate(names)])
    document = shell.json("history", "--only", "blas=mkl,env.THREADS=2", "--only", "ray[rllib]*")
    assert [trend["cell"] for trend in document["trends"]] == [names[1], names[3]]


def test_a_damaged_night_is_named_and_the_rest_are_shown(shell):
    first, _ = stored([night(0), night(1)])
    first.write_text(first.read_text()[:50])
    document = shell.json("history")
    assert document["nights"] == 1 and first.name in document["notices"][0]
    assert "leaves out 1 night" in document["answer"]


def test_no_name_reaches_the_terminal_as_a_control_character(shell):
    stored([each.model_copy(update={"shard": (n, 99)}) for n, each in enumerate(hostile())])
    out, _ = shell.run("history")
    assert "<script>" in out and not {"\x1b", "\x00", "\u202e"} & set(out)


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        (["--state", "nowhere"], "No night is recorded"),
        (["--matrix", "other"], "These have nights: m."),
        (["--only", "blis"], "matches no cell"),
        (["--last", "0"], "`--last` cannot be '0'"),
        (["--out", "/dev/null/page.html"], "Cannot write"),
    ],
)
@pytest.mark.fast
def test_bad_input_is_named(shell, flags, said):
    stored([night(0)])
    assert said in shell.run("history", *flags, code=2)[1]


@pytest.mark.parametrize("name", ["mkl", "Zoë"])
def test_the_json_is_ascii_whatever_the_names(shell, name):
    stored([night(0, name=name)])
    out, _ = shell.run("history", "--json")
    (trend,) = json.loads(out)["trends"]
    assert out.isascii() and (trend["cell"], trend["nights"][0]["day"]) == (name, "2025-03-01")
