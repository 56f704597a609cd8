import os
import re
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from envlag.config.environments import load_environment
from envlag.config.matrices import load_matrix
from envlag.config.scenarios import load_scenario
from envlag.model.environment import Environment
from envlag.model.errors import BadInput

TEXT = "# caf\xe9\npython: 3.10\nenv:\n  A: 1\n"
EXAMPLES = re.findall(
    r"```yaml\n(.*?)```", (Path(__file__).parents[2] / "docs/reference.md").read_text(), re.S
)
LOADERS = {
    "environment": load_environment,
    "matrix": load_matrix,
    "scenario": lambda name: load_scenario(name, Path.cwd()),
}


@pytest.mark.parametrize(
    "data",
    [
        *(TEXT.encode(name) for name in ("utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252")),
        TEXT.replace("\n", "\r\n"),
        TEXT.replace("\n", "\r"),
        TEXT.replace(": ", ":\t").replace("\n", "\t\n"),
        TEXT.replace("  ", "\t"),
        TEXT.replace(" ", "\xa0"),
        f"---\n{TEXT}---\n",
    ],
)
def test_reads_files_as_editors_save_them(write, data):
    assert load_environment(write("e.yaml", data)) == Environment(python="3.10", env={"A": "1"})


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252"])
@pytest.mark.parametrize("value", ["\xe9", "caf\xe9", "5 \u20ac \u2013 \xb5s"])
def test_a_short_file_keeps_its_letters_in_any_encoding(write, encoding, value):
    assert load_environment(write("e.yaml", f"env.A: {value}".encode(encoding))).env == {"A": value}


def test_tabs_that_cannot_be_read_are_named(write, refusal):
    error = refusal(load_environment, write("e.yaml", "env:\n\t\tA: 1\n\tB: 2"))
    assert error.what.startswith("e.yaml:3: ") and "Line 2 is indented with a tab" in error.fix


BOMB = "x-0: &a0 [a, a]\n" + "".join(f"x-{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(12))


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        pytest.param(BOMB, 1, "aliases expanded", id="aliases"),
        pytest.param("params: " + "[" * 600, 1, "nested more than", id="depth"),
        pytest.param("#" * (1024**2 + 1), 1, "limit of 1 MiB", id="size"),
        ("params: &a {x: *a}", 1, "nested more than"),
        ("blas: mkl\npip: []\nblas: pip", 3, "`blas` is repeated; it is also on line 1"),
        ("env:\n  A: 1\n\tB: 2", 3, "tabs and spaces"),
        ("blas: mkl\n---\nblas: pip", 3, "second YAML document"),
        ("python: '3.11\nblas: mkl\n", 1, "quote is never closed"),
        ("pip: [numpy\nblas: mkl\n", 1, "brackets that open here"),
        ("python:3.11\nblas: mkl", 1, "not a `key: value` pair"),
        ("env:\n  A: \u201c1\u201d", 2, "curly quotes"),
        ("env:\n  A: caf\ufffd", 2, "not UTF-8"),
        (b"\n\x7fELF\x02", 2, "control character"),
        ('env: {A: "\\d"}', 1, "escape"),
        ("params: !!set {a}", 1, "YAML tag"),
        ("- numpy", 1, "not a list"),
    ],
)
def test_explains_broken_yaml(write, refusal, text, line, cause):
    error = refusal(load_environment, write("e.yaml", text))
    assert error.what.startswith(f"e.yaml:{line}: ")
    assert cause in error.what


def test_explains_a_file_that_cannot_be_opened(write, refusal):
    os.symlink("loop.yaml", "loop.yaml")
    assert refusal(load_environment, "loop.yaml").what.startswith("loop.yaml:1: cannot read")


def write_examples(write):
    headings = [re.match(r"# (\S+): an? (\w+)", text) for text in EXAMPLES]
    return [(write(match[1], match.string), LOADERS[match[2]]) for match in headings]


def test_every_example_in_the_docs_loads(write):
    loaded = {name: load(name) for name, load in write_examples(write)}
    assert loaded["laptop.yaml"].params == {"framework": "torch", "lr": 0.001}
    assert len(loaded["threads.yaml"].cells) == 6
    assert loaded["threads.yaml"].cells[-1].environment.pip == ("ray[rllib]==2.9.3",)
    assert loaded["scenario.yaml"].args == ("--size", "512", "--tag", "first try")


SLIPS = ["", "[", "]", "{}", "[]", "[[a]]", "{a: b}", "null", "''", ": ", ",", "\n", "\t", "- ", "9" * 400]


@settings(derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck))
@given(st.randoms(use_true_random=True))
def test_a_slip_anywhere_loads_or_is_refused_with_its_line(write, random):
    name, load = random.choice(write_examples(write))
    text = Path(name).read_text()
    slip = random.choice(list(re.finditer(random.choice([r"(?<=: ).*", r"[\w.]+", r"\W"]), text)))
    try:
        load(write(name, text[: slip.start()] + random.choice(SLIPS) + text[slip.end() :]))
    except BadInput as error:
        assert re.match(r"\S+\.yaml:\d+: .+\Z", error.what)
        assert error.fix
