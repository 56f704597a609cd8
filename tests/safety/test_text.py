"""Whatever a user types or a script prints is only ever text, as real parsers and a real shell read it."""

import csv
import json
import os
import re
import shlex
import subprocess
from html.parser import HTMLParser
from pathlib import Path
from xml.etree import ElementTree

import pytest
import yaml

from envlag.config.environments import load_environment
from envlag.model.errors import BadInput
from envlag.model.shell import comment, quoted
from tests.bare import PYTHON
from tests.render.test_files import GITHUB

HERE = {"existing": f"python:{PYTHON}"}
MARKUP = "<script>x</script>[red]*a*[b](c)|$(touch${IFS}ran)`touch ran`'\"&amp;"
NAME = f"=1+1 {MARKUP}\x1b]0;title\x07\n\n# [d](e)"
VALUE = f"-v {MARKUP}!\\ é\t\x1b[2J\r\n\x85\u2028 touch ran\n"
COST = r"cost (\S+)"
OUTPUT = b"\x1b]0;title\x07\x00\xff\xfe\n```\n# [d](e) ]]>\n" + MARKUP.encode()
FAIL = f"sys.stdout.buffer.write({OUTPUT!r}); sys.exit(1)"
_NOT_OURS = {"script", "red", "img", "em"}


@pytest.fixture(autouse=True)
def wide_terminal(monkeypatch):
    monkeypatch.setenv("COLUMNS", "1000")


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.links, self.text = set(), set(), ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links.add(dict(attributes).get("href"))

    def handle_data(self, data):
        self.text += data


def read(file):
    """The text that a reader of the file's format gets. Nothing of the user's has become structure."""
    content = file.read_bytes().decode()
    assert_no_codes(content)
    if file.suffix == ".xml":
        elements = list(ElementTree.fromstring(content).iter())
        assert not {element.tag for element in elements} & _NOT_OURS
        return "\n".join(text for each in elements for text in (each.text or "", *each.attrib.values()))
    if file.suffix == ".csv":
        rows = list(csv.reader(content.splitlines(keepends=True), strict=True))
        assert len({len(row) for row in rows}) == 1
        assert not [entry for row in rows for entry in row if re.match(r"\s*[-=+@]", entry)]
        return "\n".join(entry for row in rows for entry in row)
    page = Page(GITHUB.render(content) if file.suffix == ".md" else content)
    assert not page.tags & _NOT_OURS and not page.links & {"c", "e"}, file
    return page.text


def assert_no_codes(text):
    assert not re.findall(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", text)


def assert_only_text(shell, said, *folders):
    assert_no_codes("".join(said))
    assert "<script>x</script>[red]*a*[b](c)" in said[0]
    files = [
        f for folder in folders for f in folder.rglob("*") if f.suffix in (".html", ".md", ".xml", ".csv")
    ]
    texts = {file: read(file) for file in files}
    pages = [text for file, text in texts.items() if file.suffix != ".csv"]
    assert pages and all("<script>x</script>[red]*a*[b](c)" in text for text in pages)
    assert not list(shell.folder.rglob("ran"))
    return {file.name: text for file, text in texts.items()}


def bash(shell, lines):
    done = subprocess.run(["bash", "-ec", lines], cwd=shell.folder, capture_output=True, check=True)
    assert not (shell.folder / "ran").exists()
    return done.stdout.decode()


def arguments(shell, command):
    return bash(shell, f"envlag() {{ printf '%s\\0' \"$@\"; }}\n{command}").split("\0")[:-1]


def fences(file, language):
    tokens = GITHUB.parse(file.read_text(encoding="utf-8"))
    return [token.content for token in tokens if token.type == "fence" and token.info == language]


def pasted(out, label):
    """The lines of the terminal that follow `label`, as a user would copy them."""
    return re.search(rf"^{label} +(.*\n(?: {{7}}.*\n)*)", out, re.MULTILINE)[1]


def only_run():
    (folder,) = Path(os.environ["ENVLAG_RESULTS"]).iterdir()
    return folder


@pytest.mark.parametrize("text", [VALUE, NAME, MARKUP, "", "it's", "\\n\n", "\x017", "~", "\udcff"])
def test_a_quoted_word_is_one_printable_line_and_a_comment_runs_nothing(shell, text):
    assert quoted(text).isprintable()
    line = f"printf %s {quoted(text)}\n{comment(text)}"
    assert subprocess.check_output(["bash", "-ec", line], cwd=shell.folder) == os.fsencode(text)


def test_run_keeps_names_and_output_as_text(shell, summary, tmp_path):
    shell.write("-a b.py", f"import os, sys\nif os.getenv('FAIL'): {FAIL}\nprint('cost 1')")
    cells = [{"name": NAME}, {"name": f"@{MARKUP}", "env.A": VALUE}, {"name": "-1", "env.FAIL": "1"}]
    scenario = {"name": f"+{NAME}", "description": NAME, "script": "-a b.py", "cost": COST}
    matrix = {"description": NAME, "environment": HERE, "include": cells, "scenarios": [scenario]}
    shell.write("m.yaml", matrix | {"baseline": NAME})
    assert_no_codes("".join(shell.run("plan", "--matrix", "m.yaml")))
    texts = assert_only_text(
        shell, shell.run("run", "--matrix", "m.yaml", "--budget", "1ms", code=3), tmp_path
    )
    assert f"'@{MARKUP}" in texts["trials.csv"].splitlines()
    for name in ("report.html", "report.md", "junit.xml", summary.name):
        assert f"```\n# [d](e) ]]>\n{MARKUP}" in texts[name]


def test_the_fix_and_the_reproduction_of_why_mean_what_was_measured(shell, summary, tmp_path):
    param = "n\ntouch ran #"
    script = f"""
import os, sys, envlag_trial
assert sys.argv[1:] == [{VALUE!r}, "--json"]
print("cost", 1 + 4 * (os.getenv("A") != {VALUE!r}) + 4 * (envlag_trial.params()[{param!r}] != "1"))
"""
    name = shell.write("-it's $(touch ran).py", script)
    shell.here("fast.yaml", env={"A": VALUE}, params={param: "1"})
    shell.here("slow.yaml", env={"A": "b"}, params={param: 1})
    flags = ("--scenario", f"./{name}", "--cost", COST, "--args", shlex.join([VALUE, "--json"]))
    said = shell.run("why", "--fast", "fast.yaml", "--slow", "slow.yaml", *flags)
    assert_only_text(shell, said, tmp_path)
    reproduction = only_run() / "reproduction.md"
    workaround, command = fences(reproduction, "sh")
    for fix in (pasted(said[0], "Fix:"), workaround, *fences(summary, "sh")):
        assert bash(shell, f'{fix}\nprintf %s "$A"') == VALUE
    scenario, _, args, _, cost = arguments(shell, command)[5:10]
    assert (scenario, cost) == (f"--scenario={name}", COST)
    assert shlex.split(args) == [VALUE, "--json"]
    sides = [shell.write(f"{n}.yaml", text) for n, text in enumerate(fences(reproduction, "yaml"))]
    fast, slow = (load_environment(str(shell.folder / side)) for side in sides)
    assert (fast.env, fast.params, slow.params) == ({"A": VALUE}, {param: "1"}, {param: 1})
    assert load_environment(str(only_run() / "fix.yaml")).env == {"A": VALUE}


def test_the_lines_that_advise_offers_mean_what_was_measured(shell, summary, tmp_path):
    script = f"""
import os, sys, envlag_trial
if os.getenv("A") == "fail": {FAIL}
print("cost", 9 - 4 * (os.getenv("A") == {MARKUP!r}) - 4 * (envlag_trial.params()["a: b"] == {VALUE!r}))
"""
    shell.write("main.py", script)
    shell.write("scenario.yaml", {"cost": COST, "params": {"a: b": 1}, "vary": {"a: b": [VALUE]}})
    vary = ("--vary", f"A={MARKUP},fail", "--keep", "threads")
    said = shell.run("advise", "--env", shell.here("it.yaml"), "--scenario", ".", *vary)
    assert_only_text(shell, said, tmp_path)
    for export, params in (pasted(said[0], "Paste:").splitlines(), fences(summary, "text")[0].splitlines()):
        assert bash(shell, f'{export}\nprintf %s "$A"') == MARKUP
        assert yaml.safe_load(params) == {"params": {"a: b": VALUE}}


def test_repro_keeps_a_threads_words_as_text(shell, summary, tmp_path):
    shell.write("main.py", "print('cost 1')")
    scenario = {"name": "it", "script": "main.py", "cost": COST, "phases": True}
    shell.write("matrix.yaml", {"environment": HERE, "include": [{"name": NAME}], "scenarios": [scenario]})
    claim = {"id": "=1", "says": NAME, "reported": NAME, "scenario": "it", "cell": NAME, "at_least": 0.5}
    shell.write("thread.yaml", {"source": NAME, "claims": [claim, {"id": "2", "says": NAME, "skip": NAME}]})
    assert_only_text(shell, shell.run("repro", "--thread", "."), tmp_path)


def test_a_night_and_its_history_keep_names_and_output_as_text(shell, summary, tmp_path):
    shell.write("main.py", f"import os, sys\nif os.getenv('A'): {FAIL}\nprint('cost 1')")
    scenario = {"name": NAME, "script": "main.py", "cost": COST, "phases": True}
    for env, code in (({}, 0), ({"A": VALUE}, 3)):
        cell = {"name": NAME, "env": env}
        shell.write("m.yaml", {"environment": HERE, "include": [cell], "scenarios": [scenario]})
        said = shell.run("nightly", "--matrix", "m.yaml", "--only", NAME, code=code)
        assert_only_text(shell, said, tmp_path)
    summary.unlink()
    assert "history-m.html" in assert_only_text(shell, shell.run("history"), tmp_path)


def test_the_command_to_continue_with_can_be_pasted(shell, monkeypatch):
    monkeypatch.setenv("ENVLAG_RESULTS", str(shell.folder / "it's $(touch ran)"))
    shell.write("main.py", "print('cost 1')")
    sides = ("--baseline", shell.here("a.yaml"), "--candidate", shell.here("=b `touch ran`.yaml"))
    shell.run("compare", *sides, "--scenario", "main.py", "--cost", COST, "--budget", "1ms")
    (only_run() / "result.json").unlink()
    words = arguments(shell, pasted(shell.run("report")[0], "Continue with:"))
    assert words[:2] == ["compare", "--resume"] and [shell.folder / w for w in words[2:]] == [only_run()]


@pytest.mark.parametrize(
    "content",
    [
        {"base": "ubuntu\nRUN touch ran"},
        {"base": "$(touch ran)"},
        {"base": "--platform=a ubuntu"},
        {"existing": "image:a b"},
        {"env": {"A; touch ran": "1"}},
        {"env": {"A": "a\0b"}},
        {"mounts": {".": "/data:rw"}},
    ],
    ids=json.dumps,
)
def test_what_cannot_pass_as_text_is_refused(shell, content):
    with pytest.raises(BadInput, match=r"it\.yaml:\d"):
        load_environment(str(shell.folder / shell.write("it.yaml", content)))


@pytest.mark.parametrize("flags", [("--scenario", "main.py", "--args", "\udcff"), ("--module", "main")])
def test_bytes_that_are_not_utf8_are_refused_before_a_run_begins(shell, flags):
    side = str(shell.folder / shell.here("it.yaml"))
    if "--module" in flags:
        shell.folder /= "\udcff"
        shell.folder.mkdir()
    shell.write("main.py", "")
    assert "not UTF-8" in shell.run("compare", "--baseline", side, "--candidate", side, *flags, code=2)[1]
    assert not os.path.exists(os.environ["ENVLAG_RESULTS"])
