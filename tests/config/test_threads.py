import re

import pytest
import yaml

from envlag.config.threads import load_thread
from envlag.model.errors import BadInput
from envlag.store import bundled

CLAIM = {
    "id": 1,
    "says": "Slow.",
    "scenario": "numpy-kernels",
    "cell": "netlib",
    "against": "mkl",
    "at_least": 2,
}
MATRIX = "axes: {blas: [openblas, mkl, netlib]}\nscenarios: [numpy-kernels, ppo-linalg]"


@pytest.fixture
def load(tmp_path):
    def load(claim=None, at_full=False, **keys):
        thread = {"source": "A forum", "claims": [CLAIM | (claim or {})], **keys}
        (tmp_path / "thread.yaml").write_text(yaml.safe_dump(thread))
        (tmp_path / "matrix.yaml").write_text(MATRIX)
        return load_thread(str(tmp_path), full=at_full)

    return load


def test_only_what_the_claims_name_is_kept(load):
    _, matrix = load()
    assert [cell.name for cell in matrix.cells] == ["mkl", "netlib"]
    assert [scenario.name for scenario in matrix.scenarios] == ["numpy-kernels"]


@pytest.mark.parametrize("trust", [False, True])
def test_a_posters_paste_is_trusted_only_on_request(load, tmp_path, trust):
    load()
    (tmp_path / "posted.txt").write_text("six==1.16.0")
    (tmp_path / "matrix.yaml").write_text(f"environment: posted.txt\n{MATRIX}")
    _, matrix = load_thread(str(tmp_path), trust_paste=trust)
    assert {cell.environment.is_untrusted for cell in matrix.cells} == {not trust}


def test_a_claim_that_needs_the_full_size_is_measured_only_there(load):
    long = [CLAIM | {"id": "soak", "scenario": "ppo-linalg", "needs_full": True}]
    thread, matrix = load(controls=long)
    assert "--full" in thread.claims[1].skip and "ppo-linalg" not in matrix.pairs
    thread, matrix = load(controls=long, at_full=True)
    assert thread.claims[1].experiment and "ppo-linalg" in matrix.pairs


def test_full_sizes_apply_only_when_asked_for(load):
    full = {"numpy-kernels": {"params": {"size": 4000}}}
    assert load(full=full)[1].scenarios[0].params == {"size": 500, "repeats": 12}
    assert load(at_full=True, full=full)[1].scenarios[0].params == {"size": 4000, "repeats": 12}


@pytest.mark.parametrize(
    ("claim", "low"),
    [
        ({"at_least": "1.5x"}, 1.5),
        ({"at_least": "40%"}, 0.4),
        ({"at_least": 0}, 0),
        ({"at_least": "2g", "metric": "memory", "against": None}, 2 * 1024**3),
    ],
)
def test_a_range_is_read_as_people_write_it(load, claim, low):
    assert load(claim)[0].claims[0].experiment.expected.at_least == low


@pytest.mark.parametrize(
    ("claim", "keys", "said"),
    [
        ({"at_least": None}, {}, "must say beforehand"),
        ({"equals": "mkl"}, {}, "must say beforehand"),
        ({"at_most": 1}, {}, "below `at_least`"),
        ({"at_least": "nan"}, {}, "not a number"),
        ({"cell": "netlb"}, {}, "Did you mean `netlib`"),
        ({"scenario": "other"}, {}, "numpy-kernels, ppo-linalg"),
        ({"metric": "fact:"}, {}, "not a metric"),
        ({"metric": "blas"}, {}, "not a number"),
        ({"against": "netlib"}, {}, "against itself"),
        ({"at_least": None, "differs": True}, {}, "is for text"),
        ({"at_least": None, "metric": "blas", "equals": "mkl"}, {}, "go together"),
        ({"skip": "No GPU."}, {}, "cannot go with `skip`"),
        ({"says": None}, {}, "`says` is missing"),
        ({"atleast": 2}, {}, "Did you mean `at_least`"),
        ({}, {"controls": [CLAIM]}, "given twice"),
        ({}, {"claims": [{"id": 1, "says": "So.", "skip": "No."}]}, "no claim that can be measured"),
        ({}, {"explanation": [{"says": "So."}]}, "rests on no result"),
        ({}, {"explanation": [{"says": "So.", "holding": 2}]}, "The ids are: 1"),
        ({}, {"full": {"other": {}}}, "the matrix's scenarios"),
        ({}, {"format": 2}, "Upgrade envlag"),
    ],
)
def test_a_mistake_names_its_line_and_its_fix(load, claim, keys, said):
    with pytest.raises(BadInput, match=r"thread\.yaml:\d+: ") as caught:
        load(claim, **keys)
    assert said in str(caught.value)


def test_an_unknown_thread_lists_the_known_ones():
    with pytest.raises(BadInput) as caught:
        load_thread("cloud-or-laptop")
    assert "Did you mean `cloud-vs-laptop`" in caught.value.fix
    assert all(name in caught.value.fix for name in bundled.thread_names())


@pytest.mark.parametrize("name", bundled.thread_names())
def test_every_claim_of_a_bundled_thread_has_a_row_in_its_readme(name):
    section = (bundled.THREADS / name / "README.md").read_text()
    rows = set(re.findall(r"^\| (\S+?):? ", section, re.MULTILINE))
    assert {claim.id for claim in load_thread(name, full=True)[0].claims} <= rows


def test_the_example_that_the_docs_point_to_loads():
    assert load_thread(str(bundled.NEW_THREAD))[0].explanation
