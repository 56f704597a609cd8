"""Every command in the README, the docs and the workflows is one that the program takes."""

import re
import shlex
from pathlib import Path

import pytest
import yaml
from invoke.exceptions import ParseError
from invoke.parser import Parser, ParserContext
from invoke.program import Program
from markdown_it import MarkdownIt

import tasks
from envlag.cli.program import _as_value

ROOT = Path(__file__).parents[2]
COMMAND = re.compile(
    r"(?:^ *|^\$ |&& |exec |\| |-m |--wrap +\")(?:[A-Z_]+=\S+ )*(?:\./inv|envlag) +([-a-z].*)"
)


def shell_texts():
    for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]:
        for token in MarkdownIt().enable("table").parse(path.read_text()):
            if token.type == "fence" and token.info == "sh":
                yield path.name, token.content
            if token.type == "fence" and token.info == "console":
                yield path.name, "\n".join(re.findall(r"^\$ (?:.*\\\n)*.*", token.content, re.M))
            yield from ((path.name, c.content) for c in token.children or () if c.type == "code_inline")
    for path in sorted(ROOT.glob(".github/workflows/*.yml")):
        steps = (step for job in yaml.safe_load(path.read_text())["jobs"].values() for step in job["steps"])
        yield from ((path.name, re.sub(r"\$\{\w+:\+(.*?)\}", r"\1", step.get("run", ""))) for step in steps)


COMMANDS = [
    (name, found[1].removesuffix('"') if "--wrap" in line else found[1])
    for name, text in shell_texts()
    for line in text.replace("\\\n", " ").splitlines()
    if (found := COMMAND.search(line))
]


def parse(command):
    words = shlex.split(re.split(r" (?:\d?>|\||&&|\$sides)", command)[0], comments=True)
    parser = Parser(tasks.namespace.to_contexts(), ParserContext(args=Program().core_args()))
    parser.parse_argv(list(map(_as_value, ["", *words], words)))


def test_every_command_parses():
    assert {"README.md", "ci.md", "nightly.yml"} <= {name for name, _ in COMMANDS}
    assert any("--runtime apptainer" in command and "compare" in command for _, command in COMMANDS), "sbatch"
    refused = []
    for name, command in COMMANDS:
        try:
            parse(command)
        except ParseError as error:
            refused.append(f"{name}: {command}: {error}")
    assert refused == []


@pytest.mark.parametrize("command", ["histroy", "history --lats 3", "history --last", "history m.yaml"])
def test_a_mistake_would_be_noticed(command):
    with pytest.raises(ParseError):
        parse(command)
