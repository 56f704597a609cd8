import pytest

from tests.faults.scene import until

pytestmark = pytest.mark.engine

STORES_A_LAYER = r"POST \S+/(images/load|build)"


@pytest.mark.parametrize("fault", ["stop", "drop_connections"])
def test_an_engine_that_goes_away_in_a_trial_is_not_the_trials_failure(scene, proxy, fault):
    process = scene.hanging("docker")
    getattr(proxy, fault)()
    said = scene.error(process, 3)
    assert "engine stopped answering" in said and f"envlag run --resume {scene.run_dir}" in said
    assert len(scene.trials(scene.run_dir)) == 2
    if fault == "stop":
        assert scene.containers()
        assert "No Docker engine answers" in scene.run("run", "--resume", scene.run_dir, code=2)[1]
        proxy.start()
    scene.finish()


@pytest.mark.parametrize("runtime", ["docker"])
def test_an_image_is_built_in_spite_of_a_kill_and_a_lost_engine(scene, proxy, unbuilt):
    def nameless():
        return set(scene.engine.api.images(quiet=True, filters={"dangling": True}))

    before = nameless()
    proxy.at(r"POST \S+/wait", lambda: process.kill())  # as it compiles the new package
    process = scene.start(*unbuilt.words)
    assert process.wait() == -9 and scene.containers()
    for in_reply in (False, True):
        proxy.at(STORES_A_LAYER, proxy.stop, in_reply=in_reply)
        said = scene.error(scene.start("run", "--resume", scene.run_dir, "--json"), 3)
        assert "engine stopped answering" in said and not scene.leftovers()
        proxy.start()
    scene.finish()
    until(lambda: nameless() <= before)  # another test may be in the middle of a build
