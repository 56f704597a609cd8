import pickle
import shutil
import sys

import pytest

from tests.faults.scene import until


def test_a_kill_in_a_trial_loses_nothing_and_any_next_command_clears_up(scene, runtime):
    process = scene.hanging(runtime)
    scene.run("list")
    assert any("hanging" in words for words in scene.processes()), "a living run was cleared up"
    process.kill()  # and not waited for, as by a careless parent
    process.stdout.read()
    assert scene.leftovers() and len(scene.trials(scene.run_dir)) == 2
    scene.run("list")
    until(lambda: not scene.processes())
    assert not scene.leftovers()
    scene.finish()


@pytest.mark.packages
@pytest.mark.parametrize("runtime", ["local"])
def test_a_kill_in_a_build_leaves_no_half_built_folder(scene, unbuilt):
    unpacked = scene.cache / "unpacked"
    shared = unpacked.readlink()
    unpacked.unlink()
    process = scene.start(*unbuilt.words)
    until(lambda: any(unpacked.glob(".python-*")), process)
    process.kill()
    until(lambda: not scene.processes())
    scene.run("list")
    assert not scene.leftovers() and not any(path.is_dir() for path in unpacked.glob(".*"))
    shutil.rmtree(unpacked)
    unpacked.symlink_to(shared)

    unbuilt.faults.append(lambda: process.kill())
    process = scene.start("run", "--resume", scene.run_dir)
    assert process.wait() == -9
    assert {path.parent.name for path in scene.leftovers()} >= {"folders", "packages", "workshops"}
    scene.run("list")
    assert not scene.leftovers()
    scene.finish()


MIXES = """
import os, pickle, sys
from envlag.model.progress import Progress
from envlag.runtimes.choice import Runtimes
name, environment, side, mix = pickle.loads(open("mix.pickle", "rb").read())
with Runtimes(name, [environment]).builder.mixing() as mixer:
    mixer.start_from(side, environment)
    print(mixer.build(mix, environment, Progress()).name, flush=True)
    os.kill(os.getpid(), 9)
"""


@pytest.mark.packages
def test_the_mixes_of_a_killed_search_are_removed(scene, runtime, unbuilt):
    mix = unbuilt.plain.model_copy(update={"pypi": (unbuilt.wheel,)})
    (scene.folder / "mix.pickle").write_bytes(
        pickle.dumps((runtime, unbuilt.environment, unbuilt.plain, mix))
    )
    name, err = scene.start(MIXES, command=[sys.executable, "-c"]).communicate()

    def exists():
        return scene.engine.image(name.strip()) if scene.engine else list(scene.cache.glob("folders/*"))

    assert name and exists(), err
    scene.run("list")
    assert not exists() and not scene.leftovers()


SOLVES = "import subprocess; from envlag.locking import child; child.call(subprocess.run, ['sleep', '600'])"
WITHOUT_NAMESPACES = """
from envlag.cli.program import main
from envlag.runtimes.local import LocalRuntime
LocalRuntime.isolates = False
main()
"""


@pytest.mark.parametrize("code", [SOLVES, WITHOUT_NAMESPACES], ids=["solver", "trial without namespaces"])
def test_what_a_killed_envlag_had_started_ends_by_itself(scene, code):
    words = scene.matrix(script="import subprocess; subprocess.run(['sleep', '600'], start_new_session=True)")
    process = scene.start(code, *words, command=[sys.executable, "-c"])
    until(lambda: ["sleep", "600"] in scene.processes(), process)
    process.kill()
    until(lambda: not scene.processes())
