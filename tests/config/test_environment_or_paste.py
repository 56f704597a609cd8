import textwrap

import pytest

from envlag.config.environments import load_environment, load_with_paste

FILE = "python: 3.11\npip:\n  - six==1.16.0\n  - idna==3.7\nenv:\n  D: 0.1\n"
CONDA = "name: a\nchannels: [conda-forge]\ndependencies:\n  - python=3.11\n  - pip:\n    - six==1.16.0\n"
FREEZE = "```\nsix==1.16.0\n```\n"


@pytest.mark.parametrize("name", ["e.yaml", "e.txt"])
@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        (f"name: a\n{FILE}", 1, "`name` is not a key"),
        ("name: a\npip:\n- six==1.16.0", 1, "`name` is not a key"),
        (FILE.replace("python", "pyton"), 1, "Did you mean `python`"),
        (FILE.replace("python", "pyton").replace("pip", "pips").replace("env", "envs"), 1, "`pyton`"),
        (FILE.replace("python", "Python").replace("pip", "Pip").replace("env", "Env"), 1, "`Python`"),
        ("title: a\npython: 3.11\npackages:\n  - six==1.16.0", 1, "`title` is not a key"),
        ("name: a\nenv:\n  - threads=1\n  - depth==2", 1, "`name` is not a key"),
        (f"```yaml\n{FILE}```", 1, "Markdown fence"),
        (f"~~~\n{FILE}~~~", 1, "Markdown fence"),
        (f"Here is mine.\n\n``` yaml\n{FILE}```\nThanks", 3, "Markdown fence"),
        (f"{FILE}```", 7, "Markdown fence"),
        (f"My laptop\n{FILE}", 1, "not a `key: value` pair"),
        (f"Laptop\n======\n\n{FILE}", 4, "not valid YAML"),
        (f"laptop:\n{textwrap.indent(FILE, '  ')}", 1, "`laptop` is not a key"),
        (textwrap.indent(FILE, "> "), 1, "not valid YAML"),
        (f"name: a\n{FILE} limits: [", 8, "not valid YAML"),
        (FILE.replace("  - ", ""), 3, "not valid YAML"),
        ('{\n"name": "a",\n"pip": [\n  "six==1.16.0"\n],\n"env": {"D": 1}\n}', 2, "`name` is not a key"),
        ("six==1.16.0\nenv:\n  D: 1", 1, "for `env` on line 2"),
        (f"{CONDA}env:\n  D: 0.1", 1, "for `env` on line 7"),
        (f"{CONDA}limit: {{cpus: 1}}", 1, "for `limit` on line 7"),
        ("python: 3.11\ndependencies:\n  - six=1.16", 2, "under `conda:` and `pip:`"),
    ],
)
def test_an_environment_file_with_a_slip_is_refused(write, refusal, name, text, line, words):
    error = refusal(load_environment, write(name, text))
    assert error.what.startswith(f"{name}:{line}: ")
    assert words in str(error)


@pytest.mark.parametrize(
    "text",
    [
        textwrap.indent(FILE, "    "),
        f"# Laptop\n\n---\n{FILE}",
        f"channels: [conda-forge]\n{FILE}",
        f'{FILE}params: {{"dependencies": [a==1]}}',
        f"{FILE}params:\n  note: |\n    ```\n    a==1\n    ```",
    ],
)
def test_a_valid_one_is_read_whole(write, text):
    environment, paste = load_with_paste(write("e.txt", text))
    assert (paste, environment.env, environment.pip) == (None, {"D": "0.1"}, ("six==1.16.0", "idna==3.7"))


@pytest.mark.parametrize(
    "text",
    [
        f"{CONDA}variables:\n  D: 1\nprefix: /opt/a\nplatforms: [linux-64]",
        textwrap.indent(CONDA.removeprefix("name: a\n"), "  "),
        "name: a\ndependencies:\n  - python=3.11\npip:\n  - six==1.16.0",
        f"python: 3.11\ncuda: 12.1\n{FREEZE}",
        "Python: 3.11\nBLAS: mkl\nEnv:\n- six==1.16.0",
        "Mine.\n\npip:\n\nsix==1.16.0\n",
        f"System:\n    python: 3.11.2 (main)\n\nPython dependencies:\n       pip: 24.0\n{FREEZE}",
        f"My config:\nenv: CartPole-v1\npython: 3.11\n{FREEZE}",
        f"```\nresources:\n  limits:\n    cpu: 1\nenv:\n  - name: A\n```\n{FREEZE}",
    ],
)
def test_a_paste_stays_one_though_it_holds_such_words(write, text):
    assert load_with_paste(write("e.yaml", text))[1].versions["six"] == "1.16.0"
