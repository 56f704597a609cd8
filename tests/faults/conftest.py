import sys

import pytest

from envlag.runtimes.local import LocalRuntime
from envlag.store import cache, temporaries
from tests.faults.proxy import ENGINE, Proxy
from tests.faults.scene import Scene
from tests.faults.unbuilt import Unbuilt


@pytest.fixture(params=["local", pytest.param("docker", marks=pytest.mark.engine)])
def runtime(request):
    return request.param


@pytest.fixture
def scene(tmp_path, forks):
    if sys.platform != "linux" or not LocalRuntime().isolates:
        pytest.skip("this host allows no namespaces")
    # Inside the usual cache, so that it can link to the packages there.
    with temporaries.folder(cache.folder("workshops")) as own:
        scene = Scene(tmp_path, own, forks)
        # Or each test's trials would compile the standard library again.
        (own / "bytecode").symlink_to(cache.folder("bytecode"))
        yield scene
        for process in scene.started:
            process.kill()
            process.communicate()
        for container in scene.containers():
            scene.engine.api.remove_container(container, force=True)


@pytest.fixture
def unbuilt(scene, runtime):
    unbuilt = Unbuilt(scene, runtime)
    yield unbuilt
    unbuilt.close()


@pytest.fixture
def proxy(scene):
    if not ENGINE.startswith("unix://"):
        pytest.skip("the engine is not on a unix socket")
    with temporaries.folder() as short:  # a socket's path may not pass 107 bytes
        proxy = Proxy(short / "engine")
        scene.variables["DOCKER_HOST"] = proxy.address
        yield proxy
        proxy.stop()
