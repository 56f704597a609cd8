import json
import subprocess
import sys

import pytest

from envlag.config.environments import EnvironmentReader, dump_environment, load_environment
from envlag.config.matrices import load_matrix

STRANGERS = """\
channels: [someone, https://example.org/t/secret/more, defaults]
dependencies:
  - python=3.6
  - other::numpy=1.19
  - pywin32=302
  - pip:
    - --index-url https://me:secret@example.org/simple
    - -f https://example.org/links.html
    - git+https://example.org/a/fork.git@main#egg=fork
    - torch==1.9.1+cu111
variables: {OMP_NUM_THREADS: 2, LD_PRELOAD: /x.so}
"""


def test_a_strangers_addresses_are_listed_and_unused(write):
    environment = load_environment(write("p", STRANGERS))
    assert (environment.channels, environment.indexes) == (("conda-forge",), ())
    assert (environment.conda, environment.pip) == (("numpy=1.19",), ("torch==1.9.1+cu111",))
    assert (environment.python, environment.env) == ("3.7", {"OMP_NUM_THREADS": "2"})
    warnings = "\n".join(environment.paste.warnings)
    for word in (
        "someone",
        "/more",
        "`other`",
        "/simple",
        "links.html",
        "fork.git",
        "LD_PRELOAD",
        "pywin32",
        "3.6",
    ):
        assert word in warnings
    assert "secret" not in dump_environment(environment)


def test_a_long_address_loses_its_signature_before_it_is_shortened(write):
    text = f"-f https://example.org/{'a' * 70}?signature={'secret' * 20}\na==1"
    assert "secret" not in dump_environment(load_environment(write("p", text)))


def test_a_package_that_pip_replaced_is_listed_and_not_installed(write):
    environment = load_environment(write("p", "dependencies:\n- pytorch=1.9\n- pip:\n  - torch==1.13"))
    assert {each.name for each in environment.paste.packages} == {"pytorch", "torch"}
    assert (environment.conda, environment.pip) == ((), ("torch==1.13",))


def test_trust_brings_them_into_use(write):
    environment = load_environment(write("p", STRANGERS), trust_paste=True)
    assert environment.channels == ("someone", "https://example.org/t/secret/more", "other", "conda-forge")
    assert environment.indexes[1] == "https://example.org/links.html#find-links"
    assert environment.pip[0] == "fork @ git+https://example.org/a/fork.git@main#egg=fork"
    assert not environment.is_untrusted
    assert "secret" not in environment.paste.model_dump_json()


@pytest.mark.parametrize("trust", [False, True])
def test_a_path_on_this_host_needs_trust(write, tmp_path, trust):
    write("project/setup.py")
    environment = load_environment(write("p", "-e ./project\na==1"), trust_paste=trust)
    assert (str(tmp_path / "project") in environment.pip) == trust


def test_a_file_written_from_a_paste_stays_untrusted(write):
    environment = load_environment(write("p", STRANGERS))
    assert load_environment(write("fix.yaml", dump_environment(environment))) == environment
    assert not load_environment("fix.yaml", trust_paste=True).is_untrusted


@pytest.mark.parametrize("trust", [False, True])
def test_a_matrix_varies_a_paste(write, trust):
    write("freeze", "numpy==1.26.4\nray==2.9.3")
    text = "environment: freeze\naxes: {pip: [null, ray==2.10.0]}\nscenarios: [train.py]"
    cells = load_matrix(write("m.yaml", text), EnvironmentReader(trust)).cells
    assert [cell.environment.pip[-1] for cell in cells] == ["ray==2.9.3", "ray==2.10.0"]
    assert {cell.environment.is_untrusted for cell in cells} == {not trust}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (STRANGERS, {"python": "3.6", "blas": None, "cuda": "11.1"}),
        ("python: 3.11\nblas: mkl\npip: [A_b==1, c>2]", {"blas": "mkl", "packages": {"a-b": "1", "c": None}}),
    ],
)
def test_show_prints_one_object_and_reads_a_pipe(text, expected):
    script = "from envlag.cli.program import main; main()"
    command = [sys.executable, "-c", script, "show", "--json", "--env", "/dev/stdin"]
    shown = json.loads(subprocess.check_output(command, input=text.encode()))
    assert shown.keys() >= {"python", "blas", "cuda", "packages", "warnings"}
    assert {key: shown[key] for key in expected} == expected
