import pytest

from envlag.differences.kinds import changes
from envlag.jobs.reports import write
from envlag.jobs.why import ranking, stacks
from envlag.model.survey import Profile
from envlag.model.trial import Outcome
from tests.differences.sides import side, survey
from tests.render.made_up_why import big_profile, one_cause


@pytest.mark.parametrize(
    ("stack", "owner"),
    [
        ("f (run.py);dot (numpy/core/numeric.py)", "numpy"),
        ("f (numpy/a.py);dgemm_ (libblas.so.3);memcpy (libc.so.6)", "libblas"),
        ("native (libopenblasp-r0.3.28.so)", "libopenblas"),
        ("native (numpy.libs/libscipy_openblas64_-32a4b2a6.so)", "libscipy_openblas"),
        ("native (shapely.libs/libgeos-e5cd5c4b.so.3.11.4)", "libgeos"),
        ("native (libmkl_avx2.so.2)", "libmkl_avx2"),
        ("f (sympy/a.py);deepcopy (copy.py);native (libpython3.11.so.1.0)", "sympy"),
        ("f (numpy/a.py);operator() (loops.c);g (_umath.cpython-311-x86_64-linux-gnu.so)", "numpy"),
        ("f (google/protobuf/message.py)", "google/protobuf"),
        ("f (profile.py);loads (json/__init__.py)", "profile.py"),
        ("run (threading.py);bare", stacks.INTERPRETER),
    ],
)
def test_time_goes_to_the_innermost_library(stack, owner):
    assert stacks.Spent(Profile(stacks={stack: 2}), "profile.py").own == {owner: 2}


def test_a_c_file_belongs_to_the_extension_of_its_name():
    stack = "<module> (run.py);unpackb (_cmsgpack.c);execute (unpack.h);unicode_hash (python3.11)"
    loaded = ["msgpack/_cmsgpack.cpython-311-x86_64-linux-gnu.so"]
    assert stacks.Spent(Profile(stacks={stack: 1}, libraries=loaded), "run.py").own == {"msgpack": 1}


def test_envlags_hook_is_no_part_of_a_profile_but_the_environments_own_sitecustomize_is():
    hook = "<module> (run.py);_AfterNumpy.find_spec.<locals>.execute_and_note (sitecustomize.py)"
    hidden = "<module> (sitecustomize.py);_run_the_hidden_one (sitecustomize.py);<module> (sitecustomize.py)"
    seen = {
        f"{hook};<module> (numpy/__init__.py)": 1,
        f"{hook};note_numpy (process.py);binding (blas.py)": 2,
        "<module> (run.py);_Finder.find_spec (envlag_work.py)": 4,
        hidden: 8,
    }
    assert stacks.Spent(Profile(stacks=seen)).stacks == {
        "<module> (run.py);<module> (numpy/__init__.py)": 1,
        "<module> (sitecustomize.py)": 8,
    }


def test_a_call_is_one_node_however_far_its_stack_was_unwound():
    tree = stacks.CallTree({"_start (python3.11);main (libc.so.6);f (run.py)": 1, "f (run.py)": 2})
    assert [seconds for _, seconds in tree.children("")] == [3]


def test_an_upgrade_does_not_make_native_frames_new():
    stack = "f (numpy/_umath.cpython-{}-x86_64-linux-gnu.so);dgemm (libopenblasp-r0.3.{}.so)"
    tree = stacks.CallTree({stack.format(311, 28): 1, stack.format(312, 29): 2})
    ((outer, _),) = tree.children("")
    assert [seconds for _, seconds in tree.children(outer)] == [3]


def test_a_frame_is_not_confused_with_one_whose_name_it_begins():
    tree = stacks.CallTree({"a": 1, "a;b": 2, "a b": 4, "a;b;c": 8, "a;bb": 16, "a.": 32})
    nodes = dict(tree.children(""))
    assert {stacks.last_frame(node): s for node, s in nodes.items()} == {"a": 27, "a b": 4, "a.": 32}
    first = next(iter(nodes))
    assert [seconds for _, seconds in tree.children(first)] == [10, 16]
    assert (tree.seconds(), tree.seconds(first)) == (63, 27)


def test_big_profiles_make_a_small_report(tmp_path):
    profile = big_profile(1)
    run = one_cause(profiles={"laptop": profile, "cluster": profile})
    assert write(run, tmp_path).stat().st_size < 500_000


def test_a_lead_quotes_only_the_time_that_the_chart_gives_its_library():
    def evidence(side, numpy, blas, seconds):
        stacks = {
            "f (run.py);dot (numpy/a.py)": numpy,
            f"f (run.py);dot (numpy/a.py);dgemm ({blas})": seconds,
        }
        return ranking.Evidence(
            survey(side), Profile(modules=("numpy",), stacks=stacks), Outcome(ending="done")
        )

    fast, slow = side("numpy 1", "idle 1", blas="openblas"), side("numpy 2", "idle 2", blas="netlib")
    sides = evidence(fast, 0.6, "libopenblasp-r0.3.29.so", 0.6), evidence(slow, 0.3, "libblas.so.3", 3.4)
    leads = {lead.difference.name: lead.reasons for lead in ranking.rank(changes(fast, slow), *sides)}
    assert list(leads) == ["blas", "numpy", "idle"]
    assert leads["blas"][0] == "about 100% of the extra time is in libblas"
    assert leads["numpy"] == ("it is imported",)


def test_a_profile_that_was_cut_short_still_ranks_and_is_not_charted_as_a_whole_one(tmp_path):
    whole = Profile(stacks={"f (idle/a.py)": 9, "dgemm (libopenblas.so)": 1})
    cut = Profile(stacks={"f (idle/a.py)": 4, "dgemm (libblas.so.3)": 5}, extent=0.4)
    fast, slow = side("numpy 1", "idle 1", blas="openblas"), side("numpy 1", "idle 2", blas="netlib")
    done = Outcome(ending="done")
    sides = ranking.Evidence(survey(fast), whole, done), ranking.Evidence(survey(slow), cut, done)
    lead = ranking.rank(changes(fast, slow), *sides)[0]
    assert lead.reasons == ("more time is in libblas, as far as the profiles go",)
    page = write(one_cause(profiles={"laptop": whole, "cluster": cut}), tmp_path).read_text()
    assert "covers only the first 40%" in page and "Differential" not in page
    assert "Flame graph of laptop" in page and "Flame graph of cluster" in page
