import re
import shlex

import pytest

from envlag.config.environments import load_environment
from envlag.jobs.reports import write
from envlag.model.difference import Difference
from envlag.model.explanation import Cause
from tests.render.made_up import PRIVATE
from tests.render.made_up_why import HUNTS, one_cause, package
from tests.render.test_files import GITHUB


def blocks(run, folder, language):
    write(run, folder)
    tokens = GITHUB.parse((folder / "reproduction.md").read_text(encoding="utf-8"))
    return [token.content for token in tokens if token.type == "fence" and token.info == language]


def environments(run, folder):
    for text in blocks(run, folder, "yaml"):
        (folder / "side.yaml").write_text(text)
        yield load_environment(str(folder / "side.yaml"))


@pytest.mark.parametrize("kind", HUNTS)
def test_no_file_of_a_hunt_holds_anything_private(kind, tmp_path):
    write(HUNTS[kind](), tmp_path)
    texts = {path.name: path.read_text(encoding="utf-8") for path in tmp_path.iterdir()}
    assert [name for name, text in texts.items() if re.search(f"{PRIVATE}|/home|\x1b|\x00", text)] == []


def test_only_a_confirmed_cause_gets_a_reproduction(tmp_path):
    write(one_cause(), tmp_path)
    assert (
        (tmp_path / "reproduction.md").read_text().startswith("# BLAS openblas -> netlib slows down run.py")
    )
    assert (tmp_path / "report.md").read_text().split("\n\n")[2].startswith("**Cause:** BLAS")
    write(HUNTS["inconclusive"](), tmp_path)
    assert not (tmp_path / "reproduction.md").exists()


def test_the_two_files_load_hold_what_was_imported_and_differ_only_in_the_causes(tmp_path):
    fast, slow = environments(HUNTS["together"](), tmp_path)
    assert fast.pip == ("numpy==2.1.0", "shapely==2.0.6")
    assert slow == fast.model_copy(
        update={"pip": ("numpy==2.1.0", "shapely==2.1.1"), "env": {"OMP_NUM_THREADS": "8"}}
    )
    fast, slow = environments(one_cause(), tmp_path)
    assert (fast.blas, slow) == ("openblas", fast.model_copy(update={"blas": "netlib"}))


@pytest.mark.parametrize(("name", "text", "value"), [("cpus", "0.5", 0.5), ("memory", "1g", 1024**3)])
def test_a_limit_is_written_as_the_loader_reads_it(name, text, value, tmp_path):
    cause = Cause(difference=Difference(kind="limit", name=name, before=None, after=text), share=1)
    sides = environments(one_cause(causes=(cause,)), tmp_path)
    assert [getattr(side.limits, name) for side in sides] == [None, value]


def test_a_cause_that_the_files_cannot_express_is_pointed_out(tmp_path):
    cause = Cause(difference=package("numpy", "2.1.0 (conda)", "2.1.0 (pip)"), share=1)
    write(one_cause(causes=(cause,)), tmp_path)
    assert "do not express numpy 2.1.0 (conda)" in (tmp_path / "reproduction.md").read_text()


def test_the_command_keeps_the_arguments_without_paths_or_secrets(tmp_path):
    flag, _, args = shlex.split(blocks(one_cause(), tmp_path, "sh")[-1])[-1].partition("=")
    assert flag == "--args"
    assert shlex.split(args) == ["--data", "…/in.csv", "--api-key", "***", "token=***", "--n", "3"]


def test_the_command_vouches_for_the_same_work_where_the_run_did(tmp_path):
    run = one_cause()
    vouched = run.but(plan=run.plan.but(same_work=True))
    assert ["--same-work" in blocks(each, tmp_path, "sh")[-1] for each in (run, vouched)] == [False, True]


def test_hostile_names_stay_text_in_markdown(tmp_path):
    write(HUNTS["hostile"](), tmp_path)
    for name in ("report.md", "reproduction.md"):
        html = GITHUB.render((tmp_path / name).read_text(encoding="utf-8"))
        assert not re.search("<(script|img|blink)[ >]|<strong>d|href=.https", html)
