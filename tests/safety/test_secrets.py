"""Secrets are planted wherever a user can put one, and sought in everything that envlag shows or writes."""

import json
import stat
import sys
from collections import defaultdict

import pytest

from envlag.config.environments import EnvironmentReader, load_environment
from envlag.config.matrices import load_matrix
from envlag.model.environment import Environment
from envlag.model.errors import BadInput
from envlag.model.logins import drop_logins
from envlag.model.secrets import Secrets, mask_shapes, masked
from tests.bare import PYTHON
from tests.locking.servers import Server

# Every secret holds this, and so does each half of the long one.
MARK = "Zq7Zq7"
ISSUED = "ghp_" + MARK * 6
ENV = {
    "API_TOKEN": f"{MARK}-variable",
    "PGPASSWORD": f'it\'s {MARK} "é"',
    "DATABASE_URL": f"postgres://me:{MARK}login@example.org/db",
    "INNOCENT": ISSUED,
    "MYSQL_PWD": f"{MARK}mysql",
    "STORE": f"AccountName=x;AccountKey={MARK}az==",
    "MIRROR": f"https://me:{MARK}/slash@example.org/x?key={MARK}query",
    "SIGNING_KEY": f"{MARK}first\n{MARK * 60}",
}
PARAMS = {"accessToken": f"{MARK}-param", "wandb": {"project": "kept", "api-key": f"{MARK}-nested"}}
ARGS = f"--api-key {MARK}-arg --hub.token={MARK}-joined password={MARK}-bare"
COST = r"cost (\S+)"
SCRIPT = f"""
import os, sys, envlag_trial
E = os.environ
envlag_trial.fact("given", given := E.get("API_TOKEN", "none"))
with envlag_trial.phase("login " + given, unit=given):
    envlag_trial.fact("for " + given, 1)
print(sys.argv, envlag_trial.params(), repr(E.get("PGPASSWORD")), *map(E.get, {list(ENV)}), sep="\\n")
print("its own: hf_" + "Zq7" * 12, "https://example.org/a?sig=" + "Zq7" * 4)
if "FAIL" in E:
    sys.exit(f"refused: {{E['API_TOKEN']}} {{E['DATABASE_URL'][14:25]}} {{sys.argv[2:3]}}")
print("cost", 4 if E.get("API_TOKEN", "").endswith("variable") else 1)
"""
PRIVATE = {
    "run.json",
    "fix.yaml",
    "advised.yaml",
    "space.json",
    "nightly.json",
    "tonight.json",
    "outcome.json",
}


@pytest.fixture
def script(shell, summary):
    return "--scenario", shell.write("main.py", SCRIPT), "--cost", COST, "--args", ARGS


def assert_kept(shell, said):
    """Only what a run cannot be continued or repeated without holds a secret, and only its owner reads it."""
    assert MARK not in "".join(said)
    files = [
        path for path in shell.folder.parent.rglob("*") if path.is_file() and shell.folder not in path.parents
    ]
    assert not [path for path in files if MARK in str(path)]
    holding = [path for path in files if MARK.encode() in path.read_bytes()]
    assert holding
    assert not [p for p in holding if p.name not in PRIVATE and p.parent.name not in ("accepted", "latest")]
    assert not [path for path in holding if stat.S_IMODE(path.stat().st_mode) != 0o600]
    texts = defaultdict(str)
    for path in sorted(files):
        texts[path.name] += path.read_bytes().decode(errors="replace")
    return dict(texts)


def test_run_shares_no_secret_of_an_axis_or_of_a_failing_script(shell, script):
    axes = {"env.API_TOKEN": [f"{MARK}-one", f"{MARK}-two"], "params.hub": [{"token": f"{MARK}-axis"}]}
    environment = {"existing": f"python:{PYTHON}", "env": ENV | {"FAIL": "1"}, "params": PARAMS}
    shell.write("m.yaml", {"environment": environment, "axes": axes, "scenarios": ["main.py"]})
    texts = assert_kept(shell, shell.run("run", "--matrix", "m.yaml", *script, "--json", code=3))
    for name in ("report.html", "report.md", "junit.xml", "step-summary.md", "0001.log"):
        assert "refused: *** *** [" in texts[name]
    assert "API_TOKEN=***-2" in texts["trials.csv"] and "'project': 'kept'" in texts["0001.log"]


def test_why_names_a_secret_as_the_cause_without_showing_it(shell, script):
    fast = shell.here("fast.yaml", env={"API_TOKEN": f"{MARK}-other"})
    slow = shell.here("slow.yaml", env=ENV, params=PARAMS)
    texts = assert_kept(shell, shell.run("why", "--fast", fast, "--slow", slow, *script, "--json"))
    assert "give API_TOKEN its value from the fast side" in texts["reproduction.md"]
    assert '"project": "kept"' in texts["report.md"]
    assert texts["fix.yaml"].startswith("# This file holds values that look secret")


def test_advise_shows_neither_a_varied_secret_nor_one_on_a_dropped_rows_last_line(shell, script):
    vary = ("--vary", f"API_TOKEN={MARK}-faster", "--vary", "FAIL=1", "--keep", "threads")
    start = shell.here("it.yaml", env=ENV, params=PARAMS)
    texts = assert_kept(shell, shell.run("advise", "--env", start, *script, *vary, "--json"))
    assert 'Its last line: "refused: *** ***' in texts["report.md"].replace("\\", "")
    assert f"{MARK}-faster" in texts["advised.yaml"]


def test_a_night_its_state_and_its_history_share_no_secret(shell, script):
    scenario = {"script": "main.py", "cost": COST, "args": ARGS}
    for env, code in (({}, 0), (ENV | {"FAIL": "1"}, 3)):
        environment = {"existing": f"python:{PYTHON}", "env": env, "params": PARAMS}
        shell.write("m.yaml", {"environment": environment, "scenarios": [scenario]})
        said = shell.run("nightly", "--matrix", "m.yaml", "--json", code=code)
    texts = assert_kept(shell, [*said, *shell.run("history", "--json")])
    assert "refused: ***" in texts["summary.md"] and "history-m.html" in texts


def test_a_capture_holds_no_secret_of_the_shell(shell, monkeypatch):
    for name, value in (ENV | {"RAY_AUTH_TOKEN": MARK, "XLA_FLAGS": f"--api_token={MARK}"}).items():
        monkeypatch.setenv(name, value)
    monkeypatch.setenv("OMP_NUM_THREADS", "3")
    said = shell.run("capture", "--env", f"python:{sys.executable}", "--out", "it.yaml")
    captured = (shell.folder / "it.yaml").read_text()
    assert "OMP_NUM_THREADS" in captured and MARK not in captured + "".join(said)


def test_an_indexs_login_is_stored_nowhere(shell, mirror, tmp_path, monkeypatch):
    monkeypatch.setenv("ENVLAG_CACHE", str(tmp_path / "cache"))
    with Server() as private:
        private.login = f"me:{MARK}"
        private.pypi("own", "1.0")
        indexes = [
            f"{private.address.replace('://', f'://{login}@')}/simple" for login in (f"me:{MARK}", MARK)
        ]
        indexes[1] += "/other"
        environment = {"python": "3.11", "pip": ["own"], "env": ENV}
        scenarios = [shell.write("main.py", "")]
        shell.write(
            "m.yaml", {"environment": environment, "axes": {"indexes": indexes}, "scenarios": scenarios}
        )
        # The mirror's Python is hollow, so one cell fails to build and the other to resolve.
        said = shell.run("run", "--matrix", "m.yaml", "--runtime", "local", code=3)
        private.shutdown()
    stored = json.loads(assert_kept(shell, said)["run.json"])["matrix"]["cells"]
    assert stored[0]["environment"]["indexes"] == [f"{private.address}/simple"] and MARK not in str(
        stored[0]["axes"]
    )


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *(
            (name, "swordfish")
            for name in ("HF_TOKEN", "PGPASSWORD", "db.pass", "apiKey", "api-key", "GH_PAT")
        ),
        ("MYSQL_PWD", "swordfish"),
        ("WANDB_KEY", "0a1b2c3d"),
        ("A", "sk-proj-" + "aB3" * 10),
        ("A", "AKIA" + "A1" * 8),
        ("A", "eyJhbGciOiJI.eyJzdWIiOiIx.c2ln"),
        ("A", "-----BEGIN RSA PRIVATE KEY-----\nMIIE+/=\n-----END RSA PRIVATE KEY-----"),
    ],
)
def test_a_secret_is_known_by_its_name_or_its_shape(name, value):
    assert masked(name, value) == "***"


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("TOKEN_LIMIT", "4096"),
        ("USE_AUTH", "yes"),
        ("sort_key", "size"),
        ("tokenizer.eos_token", "</s>"),
        ("RAY_AUTH_MODE", "token"),
        ("TOKENIZERS_MODE", "fast"),
        ("PYTHONPATH", "site"),
        ("PWD", "/srv/app1"),
        ("A", "{'PWD': '/srv/app1'} https://example.org/?sort_key=size&page=2"),
        ("A", "git+https://example.org:8443/a/b.git@v1.2 http://localhost:8000/a/b.git@main"),
        ("A", "sk-learn-like-name-of-something"),
        ("A", "KeyError: 'token'; unexpected token: newline; token=os.environ['A']; ms/token: 12.3456"),
        ("A", "https://example.org/packages/source/t/tqdm/tqdm-4.66.tar.gz"),
    ],
)
def test_what_is_no_secret_stays(name, value):
    assert masked(name, value) == value


@pytest.mark.parametrize(
    ("address", "dropped"),
    [
        (f"https://me:{MARK}@example.org/simple", "https://example.org/simple"),
        (f"https://me:{MARK}%40@a@example.org/simple", "https://example.org/simple"),
        (f"https://me:{MARK}/a+b@example.org/simple", "https://example.org/simple"),
        (f"https://me:12/{MARK}@example.org/simple", "https://example.org/simple"),
        (f"https://{MARK * 3}@example.org/simple", "https://example.org/simple"),
        (f"https://example.org/conda/t/{MARK}/main", "https://example.org/conda/main"),
    ],
)
def test_a_login_is_dropped_masked_and_sought_by_one_rule(address, dropped):
    assert drop_logins(address) == dropped and MARK not in mask_shapes(address)
    (secret, *_) = Secrets.of([Environment(indexes=(address,))]).spellings
    assert MARK in secret and "example" not in secret


@pytest.mark.parametrize(
    "setting",
    [
        "AccountName=x;AccountKey={};EndpointSuffix=example.org",
        "Endpoint=sb://example.org/;SharedAccessKey={}",
        "Server=example.org;Uid=me;Pwd={};",
        "Password={};Server=example.org",
        "https://example.org/simple?key={}",
        "https://example.org/simple?a=1&subscription-key={}&b=2",
        "https://me:{}@example.org/x",
    ],
)
@pytest.mark.parametrize("secret", ["swordFish", "made/up+III0=="])
def test_a_secret_inside_a_setting_is_masked_there_and_wherever_it_is_repeated(setting, secret):
    value = setting.format(secret)
    assert masked("A", value) == setting.format("***").replace("me:***", "***")
    assert Secrets.of([Environment(env={"A": value})]).mask(f"refused {secret}") == "refused ***"


PASSING = """
import os, pathlib, envlag_trial
value = os.environ.get("PLAIN", "none")
envlag_trial.fact("given", value)
print("has", value, repr(value), [*pathlib.Path(os.environ["ENVLAG_CHANNEL"]).parent.glob("request*")])
print("cost", (1 if value.endswith("passed") else 3) + 2 * ("SLOW" in os.environ))
"""


@pytest.fixture
def passing(shell, summary, monkeypatch, tmp_path):
    """Neither its name nor its shape gives the value away."""
    monkeypatch.setenv("PLAIN", f"{MARK} 'é' passed")
    monkeypatch.setenv("ENVLAG_CACHE", str(tmp_path / "cache"))
    return "--scenario", shell.write("main.py", PASSING), "--cost", COST


def assert_nowhere(shell, said):
    files = [path for path in shell.folder.parent.rglob("*") if path.is_file()]
    assert MARK not in "".join(said) and not [path for path in files if MARK.encode() in path.read_bytes()]
    return {path.name: path for path in files}


def test_a_passed_variable_reaches_the_mixes_and_the_fix_and_is_stored_nowhere(shell, passing):
    fast = shell.here("fast.yaml", pass_env=["PLAIN"])
    slow = shell.here("slow.yaml", pass_env="PLAIN", env={"SLOW": "1", "OTHER": "1"})
    said = shell.run("why", "--fast", fast, "--slow", slow, *passing, "--json")
    files = assert_nowhere(shell, said)
    assert [cause["name"] for cause in json.loads(said[0])["causes"]] == ["SLOW"]
    logs = {log.read_text().splitlines()[0] for log in files["0001.log"].parent.glob("*.log")}
    assert logs == {'has *** "***" []'}
    fixed = load_environment(str(files["fix.yaml"]))
    assert (fixed.pass_env, fixed.env) == (("PLAIN",), {"OTHER": "1"})
    assert "look secret" not in files["fix.yaml"].read_text()


def test_a_variable_that_only_one_side_is_passed_can_be_the_cause(shell, passing):
    fast, slow = shell.here("fast.yaml", pass_env=["PLAIN"]), shell.here("slow.yaml", env={"OTHER": "1"})
    said = shell.run("why", "--fast", fast, "--slow", slow, *passing, "--json")
    files, answer = assert_nowhere(shell, said), json.loads(said[0])
    assert [(c["name"], c["fast"], c["slow"]) for c in answer["causes"]] == [
        ("PLAIN", "(from the host)", None)
    ]
    assert answer["commands"] == ["# give PLAIN the value that it has on this host"]
    assert load_environment(str(files["fix.yaml"])).pass_env == ("PLAIN",)
    assert 'PLAIN": "(from' not in files["reproduction.md"].read_text()


def test_nights_keep_no_passed_value_and_a_rotated_one_changes_nothing(shell, passing, monkeypatch):
    environment = {"existing": f"python:{PYTHON}", "pass_env": ["PLAIN"]}
    shell.write("m.yaml", {"environment": environment, "scenarios": [{"script": "main.py", "cost": COST}]})
    for status in ("first", "unchanged"):
        monkeypatch.setenv("PLAIN", f"{MARK}-{status}")
        said = shell.run("nightly", "--matrix", "m.yaml", "--json")
        assert json.loads(said[0])["cells"][0]["scenarios"][0]["status"] == status
        assert "has ***" in assert_nowhere(shell, said)["0001.log"].read_text()


def test_an_unset_variable_stops_a_run_before_it_begins_and_not_a_build(shell, passing, monkeypatch):
    monkeypatch.delenv("PLAIN")
    side = shell.here("it.yaml", pass_env=["PLAIN"])
    for words in (("compare", "--baseline", side, "--candidate", side, *passing), ("doctor", "--env", side)):
        assert "names PLAIN, which this host has not set" in shell.run(*words, code=2)[1]
    assert not list(shell.folder.parent.rglob("run.json"))
    assert shell.json("build", "--env", side)["failed"] == []


@pytest.mark.parametrize("item", [f"TOKEN={MARK}", "$TOKEN", f"{{TOKEN: {MARK}}}"])
def test_pass_env_takes_only_names_and_repeats_no_value(tmp_path, item):
    (tmp_path / "it.yaml").write_text(f"python: 3.11\npass_env: [{item}]\n")
    with pytest.raises(BadInput, match=r"it\.yaml:2: .*pass_env") as raised:
        load_environment(str(tmp_path / "it.yaml"))
    assert MARK not in str(raised.value)


def test_a_paste_is_passed_nothing_unless_it_is_trusted(tmp_path):
    (paste := tmp_path / "issue.md").write_text("It is slow.\n\npass_env: [HF_TOKEN]\n\nnumpy==1.26.4\n")
    assert load_environment(str(paste)).pass_env == ()
    (written := tmp_path / "fix.yaml").write_text("paste: {trusted: false}\npass_env: [HF_TOKEN]\n")
    (matrix := tmp_path / "m.yaml").write_text(
        "environment: issue.md\naxes: {pass_env: [[], [HF_TOKEN]]}\nscenarios: [numpy-kernels]\n"
    )
    for load, file in ((load_environment, written), (load_matrix, matrix)):
        with pytest.raises(BadInput, match="would give this host's variables to a paste"):
            load(str(file))
    cells = load_matrix(str(matrix), EnvironmentReader(trusts_pastes=True)).cells
    assert [cell.environment.pass_env for cell in cells] == [(), ("HF_TOKEN",)]
