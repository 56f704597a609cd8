import json
import uuid
from pathlib import Path

import pytest
import yaml

from tests import real

READ = ("--scenario", "work.py", "--cost", r"cost (\S+)")
INNOCENT = {f"FLAG_{number}": "1" for number in range(8)}


def script(shell, cost, imports="os"):
    return shell.write(
        "work.py", f"import random, {imports}\nprint('cost', ({cost}) * random.uniform(1, 1.01))"
    )


def named(answer):
    return sorted((cause["kind"], cause["name"]) for cause in answer["causes"])


@pytest.fixture
def sides(shell):
    slow = shell.here("slow.yaml", env=INNOCENT | {"SLOW": "1", "API_TOKEN": "hunter2secret"})
    return "--fast", shell.here("fast.yaml"), "--slow", slow


@pytest.mark.fast
def test_the_cause_is_named_the_fix_undoes_it_and_no_secret_is_shown(shell, sides):
    script(shell, "4 if 'SLOW' in os.environ else 1")
    answer = shell.json("why", *sides, *READ)
    assert (answer["outcome"], named(answer), answer["differences"]) == ("found", [("env", "SLOW")], 10)
    assert answer["explained"] > 0.95 and answer["commands"] == ["unset SLOW"]
    assert answer["launches"] == len(shell.trials(answer["run_dir"]))
    assert yaml.safe_load(Path(answer["fix"]).read_text())["env"].keys() == {*INNOCENT, "API_TOKEN"}
    shown = [path for path in Path(answer["run_dir"]).iterdir() if path.suffix in (".html", ".md", ".csv")]
    assert len(shown) >= 4 and not [path for path in shown if "hunter2secret" in path.read_text()]


def test_a_hunt_that_is_cut_short_lists_suspects_and_resumes_where_it_stopped(shell, sides):
    script(shell, "4 if 'FLAG_2' in os.environ.copy() and 'FLAG_6' in os.environ.copy() else 1")
    first = shell.json("why", *sides, *READ, "--budget", "1ms")
    assert (first["outcome"], first["causes"], first["fix"]) == ("inconclusive", [], None)
    assert len(first["suspects"]) == 10
    kept = shell.trials(first["run_dir"])
    answer = shell.json("why", "--resume", first["run_dir"], "--budget", "10m")
    assert named(answer) == [("env", "FLAG_2"), ("env", "FLAG_6")]
    assert all(cause["only_with"] for cause in answer["causes"])
    assert kept.items() <= shell.trials(first["run_dir"]).items()
    assert shell.json("why", "--resume", first["run_dir"])["launches"] == answer["launches"]


def test_a_side_that_is_fast_only_with_two_changes_has_two_causes_and_one_fix(shell, sides):
    script(shell, "3 if {'FLAG_2', 'SLOW'} & os.environ.keys() else 1")
    answer = shell.json("why", *sides, *READ)
    assert named(answer) == [("env", "FLAG_2"), ("env", "SLOW")] and answer["explained"] > 0.95
    assert sorted(answer["commands"]) == ["unset FLAG_2", "unset SLOW"]


def test_a_difference_that_helps_the_slow_side_is_named_and_kept(shell, sides):
    script(shell, "(6 if 'SLOW' in os.environ else 1) * (0.4 if 'FLAG_2' in os.environ.copy() else 1)")
    out = shell.run("why", *sides, *READ)[0]
    assert "FLAG_2 unset -> 1 makes slow 2.5x faster" in out and "unset FLAG_2" not in out


def test_a_memory_gap_is_hunted_in_the_same_way(shell, sides):
    shell.write("work.py", "import os; held = b'x' * (100 << 20 if 'SLOW' in os.environ else 1)")
    assert named(shell.json("why", *sides, "--scenario", "work.py", "--metric", "memory")) == [
        ("env", "SLOW")
    ]


@pytest.mark.parametrize(
    ("cost", "code", "outcome", "reason"),
    [
        ("1", 0, "no_gap", "ruled out"),
        ("1 if 'SLOW' in os.environ else 4", 0, "no_gap", "wrong way round"),
        ("1 / ('SLOW' not in os.environ)", 3, "inconclusive", "fails in slow"),
    ],
)
def test_with_nothing_to_search_there_is_a_sentence_and_no_mix(shell, sides, cost, code, outcome, reason):
    script(shell, cost)
    answer = shell.json("why", *sides, *READ, code=code)
    assert (answer["outcome"], answer["causes"]) == (outcome, []) and reason in answer["reason"]
    assert not Path(answer["run_dir"], "mixes.json").exists()


def test_identical_sides_are_not_launched(shell, sides):
    script(shell, "1")
    answer = shell.json("why", "--fast", "fast.yaml", "--slow", "fast.yaml", *READ)
    assert answer["launches"] == 0 and "identical" in answer["reason"]


def test_sides_that_do_different_work_are_not_searched(shell, sides):
    shell.write(
        "work.py",
        "import envlag_trial, os\nwith envlag_trial.phase('a', 9 if 'SLOW' in os.environ else 3): pass",
    )
    answer = shell.json("why", *sides, "--scenario", "work.py")
    assert answer["outcome"] == "inconclusive" and "3 units in fast and 9 in slow" in answer["reason"]


def pinned(shell, name, *pip):
    return shell.write(name, {"python": "3.11", "as_of": real.dated().as_of, "pip": list(pip)})


@pytest.mark.packages
@pytest.mark.parametrize("runtime", ["local", pytest.param("docker", marks=pytest.mark.engine)])
def test_a_package_and_its_first_slow_release_are_found_even_if_the_older_is_slow(shell, runtime):
    script(shell, "4 if six.__version__ < '1.15' else 1", "six")
    fast, slow = (
        pinned(shell, "new.yaml", "six==1.16.0", "idna==3.7"),
        pinned(shell, "old.yaml", "six==1.13.0", "idna==3.6"),
    )
    out, err = shell.run(
        "why", "--fast", fast, "--slow", slow, *READ, "--runtime", runtime, "--newest", "--json"
    )
    before, answer = err[: err.index("Looking for the first slow release")], json.loads(out)
    assert "Cause: six 1.16.0 -> 1.13.0" in before and "six==1.16.0" in before.partition("Fix:")[2]
    (cause,) = answer["causes"]
    assert [cause[key] for key in ("name", "last_fast", "first_slow", "newest_speed")] == [
        "six",
        "1.15.0",
        "1.14.0",
        "fast",
    ]
    assert sorted(yaml.safe_load(Path(answer["fix"]).read_text())["pip"]) == ["idna==3.6", "six==1.17.0"]


@pytest.fixture
def image():
    """Makes a user's own image, from one of ours and more Dockerfile lines."""
    made = []

    def image(pip, lines=""):
        ready = real.built(real.dated(pip=pip))[0]
        made.append((ready.runtime.engine, tag := f"example.org/theirs:{uuid.uuid4().hex}"))
        ready.runtime.engine.build(
            "layer.Dockerfile", tag, {"Dockerfile": f"FROM {ready.place.name}\n{lines}".encode()}
        )
        return f"image:{tag}"

    yield image
    for engine, tag in made:
        engine.remove(tag)


@pytest.mark.engine
def test_existing_images_are_searched_through_rebuilt_copies(shell, image):
    fast, slow = image(("six==1.16.0", "idna==3.7")), image(("six==1.13.0", "idna==3.6"), "ENV KNOB=1")
    script(shell, "4 if 'KNOB' in os.environ else 1")
    answer = shell.json("why", "--fast", fast, "--slow", slow, *READ)
    assert named(answer) == [("env", "KNOB")]
    assert (
        shell.json("compare", "--baseline", slow, "--candidate", answer["fix"], *READ)["verdict"] == "faster"
    )


@pytest.mark.engine
def test_a_gap_in_what_cannot_be_swapped_is_never_blamed_on_a_package(shell, image):
    fast, slow = image(("six==1.16.0", "idna==3.7")), image(("six==1.13.0", "idna==3.6"), "RUN touch /slow")
    script(shell, "4 if os.path.exists('/slow') else 1")
    answer = shell.json("why", "--fast", fast, "--slow", slow, *READ)
    assert (answer["outcome"], answer["causes"]) == ("inconclusive", [])
    assert "cannot be swapped" in answer["reason"]


@pytest.mark.packages
@pytest.mark.parametrize(
    ("fast", "slow", "is_slow", "name"),
    [
        (
            {"pip": ["requests"]},
            {"pip": ["requests[socks]"]},
            "glob.glob(sys.prefix + '/lib/*/*/socks.py')",
            "pysocks",
        ),
        (
            {"pip": ["six==1.17.0"]},
            {"conda": ["six=1.14.0"]},
            "glob.glob(sys.prefix + '/conda-meta/six*')",
            "six",
        ),
        (
            {"blas": "openblas", "conda": ["libopenblas=0.3.29"]},
            {"blas": "openblas", "conda": ["libopenblas=0.3.28"]},
            "glob.glob(sys.prefix + '/lib/libopenblas*0.3.28*')",
            "blas",
        ),
    ],
    ids=["added by an extra", "the build and not the release", "a release of the BLAS"],
)
def test_the_fix_really_undoes_the_cause_and_no_release_is_blamed_for_a_build(
    shell, fast, slow, is_slow, name
):
    script(shell, f"4 if {is_slow} else 1", "glob, sys")
    for file, keys in (("fast.yaml", fast), ("slow.yaml", slow)):
        shell.write(file, {"python": "3.11", "as_of": real.dated().as_of, **keys})
    local = (*READ, "--runtime", "local")
    answer = shell.json("why", "--fast", "fast.yaml", "--slow", "slow.yaml", *local)
    assert [(cause["name"], cause.get("first_slow")) for cause in answer["causes"]] == [(name, None)]
    assert not [notice for notice in answer["notices"] if "fix.yaml" in notice]
    assert (
        shell.json("compare", "--baseline", "slow.yaml", "--candidate", answer["fix"], *local)["verdict"]
        == "faster"
    )
