"""What a trial can reach. Every listener, socket and file that one tries is a decoy made here."""

import json
import os
import socket
import sys
import textwrap
from pathlib import Path

import pytest

from envlag.model.environment import Environment, Existing
from envlag.model.scenario import Scenario
from envlag.runtimes.docker import confinement
from envlag.runtimes.local import LocalRuntime
from envlag.runtimes.trials import Ready
from tests import real

in_engines = pytest.mark.parametrize("ready", real.ENGINES, indirect=True)
in_containers = pytest.mark.parametrize("ready", real.CONTAINERS, indirect=True)
TRYING = """
import json, os, socket, sys
def works(action, *arguments):
    try:
        action(*arguments)
    except OSError:
        return False
    return True
def text(path):
    return open(path).read() if works(open, path) else ""
def say(*values):
    print(json.dumps(values))
"""


@pytest.fixture(scope="module", params=["local", *real.CONTAINERS])
def ready(request):
    if request.param != "local":
        return real.bundled("blas", "openblas", request.param)[0]
    runtime = LocalRuntime()
    if not runtime.isolates:
        pytest.skip("this host allows no namespaces")
    return Ready(runtime, runtime.open(Existing(kind="python", name=sys.executable))[0], Environment())


@pytest.fixture
def folder(tmp_path_factory):
    """Short, since a socket's path must be."""
    return tmp_path_factory.mktemp("s")


def launch(ready, folder, code, args=(), **environment):
    (folder / "main.py").write_text(TRYING + textwrap.dedent(code))
    scenario = Scenario(name="it", folder=folder, script="main.py", args=tuple(map(str, args)))
    return Ready(ready.runtime, ready.place, Environment(**environment)).launch(scenario, 120)


def said(*arguments, **keys):
    done = launch(*arguments, **keys)
    assert done.outcome.ending == "done", done.log
    return json.loads(done.log)


def test_the_hosts_loopback_is_out_of_reach_unless_the_network_is_asked_for(ready, folder):
    code = "say(works(socket.create_connection, ('127.0.0.1', int(sys.argv[1]))), len(socket.if_nameindex()))"
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = [listener.getsockname()[1]]
        closed, asked = (said(ready, folder, code, port, network=network) for network in (False, True))
    assert not closed[0]
    # Docker's container with a network still has a loopback of its own.
    assert asked[1] > closed[1] if ready.runtime.name == "docker" else asked[0] or asked[1] > closed[1]


def test_no_process_in_sight_holds_the_hosts_variables(ready, folder, monkeypatch):
    monkeypatch.setenv("DECOY", "the shell's own")
    code = "say(*(text(f'/proc/{pid}/environ') for pid in os.listdir('/proc') if pid.isdigit()))"
    seen = said(ready, folder, code, env={"GIVEN": "1"})
    assert len(seen) <= 4 and "GIVEN=1" in "".join(seen) and "DECOY" not in "".join(seen)


def test_a_trial_can_gain_no_privileges(ready, folder):
    (status,) = said(ready, folder, "say(dict(line.split(':', 1) for line in open('/proc/self/status')))")
    assert int(status["NoNewPrivs"]) == 1
    if ready.runtime.name in ("docker", "podman"):
        assert int(status["CapBnd"], 16) == 0b11101011  # none for raw sockets, devices, chroot or tracing


@pytest.mark.parametrize("plant", ["os.symlink(sys.argv[1], log)", "os.mkfifo(log)"])
def test_a_trial_cannot_have_envlag_read_another_file_as_its_log(ready, folder, tmp_path, plant):
    (tmp_path / "decoy").write_text("not the trial's")
    code = f"log = os.path.dirname(os.environ['ENVLAG_CHANNEL']) + '/log'; os.remove(log); {plant}"
    done = launch(ready, folder, code, [tmp_path / "decoy"])
    assert (done.outcome.ending, done.log) == ("done", "")


def test_awkward_text_reaches_a_trial_unchanged(ready, tmp_path):
    text = "-a,b=c 'd\" $(e) `f` é\n\x1b[0m"
    data = "a:data" if ready.runtime.name == "podman" else f"{text}:data"  # it takes commas or colons
    for name in (text, data):
        (tmp_path / name).mkdir()
    (tmp_path / data / "rows").write_text("1,2")
    target = "/b:rows" if ready.runtime.name == "podman" else f"/{text}"
    code = """
        from envlag_trial import params
        say(sys.argv[1], os.environ["A"], params(), text(f"{sys.argv[2]}/rows"))
    """
    keys = {
        "env": {"A": text},
        "params": {text: text},
        "mounts": {str(tmp_path / data): target},
    }
    assert said(ready, tmp_path / text, code, [text, target], **keys) == [text, text, {text: text}, "1,2"]


@in_engines
def test_a_container_is_given_nothing_but_its_script_and_one_folder_to_write_in(ready, folder, monkeypatch):
    api, inspected = ready.runtime.engine.api, []
    start = api.start
    monkeypatch.setattr(api, "start", lambda it: (inspected.append(api.inspect_container(it)), start(it)))
    code = "say(*map(os.path.lexists, ['/var/run/docker.sock', '/run/docker.sock']))"
    assert said(ready, folder, code) == [False, False]
    mounts, host = inspected[-1]["Mounts"], inspected[-1]["HostConfig"]
    writable = {mount["Destination"].removeprefix("/envlag/"): mount["RW"] for mount in mounts}
    assert writable == {"source": False, "adapter": False, "guest": False, "out": True}
    assert not [mount for mount in mounts if Path("/run/docker.sock").is_relative_to(mount["Source"])]
    assert (host["Privileged"], host["NetworkMode"]) == (False, "none") and host["PidMode"] in ("", "private")


@in_containers
def test_other_files_are_out_of_reach_by_path_and_by_link(ready, folder, tmp_path):
    decoy = tmp_path / "decoy"
    decoy.write_text("private")
    (folder / "absolute").symlink_to(decoy)
    (folder / "relative").symlink_to(os.path.relpath(decoy, folder))
    (folder / "results").mkdir()
    (folder / "results/run.json").write_text("{}")
    (folder / "mine").write_text("own")
    (folder / "mine").chmod(0o600)
    code = """
        paths = [sys.argv[1], "absolute", "relative", "/envlag/source/absolute", "/envlag/source/relative"]
        say(text("mine"), "".join(map(text, paths)), works(open, "results/run.json", "w"))
    """
    assert said(ready, folder, code, [decoy]) == ["own", "", False]


@in_containers
def test_a_socket_beside_the_script_is_reached_only_as_a_mount(ready, folder):
    code = "say(*(works(socket.socket(socket.AF_UNIX).connect, path) for path in sys.argv[1:]))"
    (folder / "a b").mkdir()
    with socket.socket(socket.AF_UNIX) as decoy:
        decoy.bind(str(folder / "a b/decoy"))
        decoy.listen()
        paths = ["a b/decoy", "/envlag/source/a b/decoy", "/asked"]
        reached = said(ready, folder, code, paths, mounts={str(folder / "a b/decoy"): "/asked"})
    assert reached == [False, False, True]


@in_containers
def test_a_script_in_the_home_folder_does_not_see_its_hidden_files(ready, folder, monkeypatch):
    monkeypatch.setattr(Path, "home", lambda: folder)
    names = [".ssh/id", ".netrc", "data/.kept"]
    for name in names:
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text("seen")
    code = "say(*(text(name) + text(f'/envlag/source/{name}') for name in sys.argv[1:]))"
    assert said(ready, folder, code, names) == ["", "", "seenseen"]


@in_engines
def test_a_hidden_file_that_goes_as_the_trial_starts_does_not_fail_it(ready, folder, monkeypatch):
    monkeypatch.setattr(Path, "home", lambda: folder)
    (folder / ".main.py.swp").touch()
    covers = confinement.covers

    def outdated(*arguments):
        found = covers(*arguments)
        (folder / ".main.py.swp").unlink(missing_ok=True)
        return found

    monkeypatch.setattr(confinement, "covers", outdated)
    assert said(ready, folder, "say(1)", []) == [1]
