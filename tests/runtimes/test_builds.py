import json
import shutil
import subprocess
import uuid
from types import SimpleNamespace

import pytest

from envlag.config.environments import load_environment
from envlag.config.scenarios import load_scenario
from envlag.model.environment import Environment, Existing
from envlag.model.errors import BadInput, BuildFailed
from envlag.model.progress import Progress
from envlag.model.scenario import Scenario
from envlag.runtimes import disk, surveys
from envlag.runtimes.docker import bases, layers
from envlag.runtimes.trials import Ready
from envlag.store import cache
from tests import real

pytestmark = [pytest.mark.packages, pytest.mark.slow(seconds=15)]
engine = pytest.mark.engine
RUNTIMES = ["local", *real.CONTAINERS]
in_engines = pytest.mark.parametrize("runtime", real.ENGINES)


def output(ready, tmp_path, code):
    (tmp_path / "script").mkdir(exist_ok=True)
    (tmp_path / "script/main.py").write_text(code)
    return ready.launch(Scenario(name="it", folder=tmp_path / "script", script="main.py"), 120).log.strip()


@pytest.mark.parametrize("runtime", RUNTIMES)
@pytest.mark.parametrize("blas", ["openblas", "netlib", "pip"])
def test_numpy_calls_the_blas_that_was_asked_for(runtime, blas):
    _, lock, survey = real.bundled("blas", blas, runtime)
    assert survey.numpy.blas == blas
    with pytest.raises(BuildFailed, match=f"should be mkl, but numpy calls {blas}"):
        surveys.check(survey, lock.model_copy(update={"blas": "mkl"}))


@engine
def test_images_share_their_lower_layers_and_hold_nothing_of_the_host(tmp_path):
    ready = real.bundled("blas", "openblas")[0]
    api = ready.runtime.engine.api
    ours, other = (api.inspect_image(each.place.name) for each in (ready, real.bundled("blas", "netlib")[0]))
    assert ours["RootFS"]["Layers"][0] == other["RootFS"]["Layers"][0]
    assert [text.partition("=")[0] for text in ours["Config"]["Env"]] == ["PATH", "LANG"]
    assert "://" not in json.dumps(api.history(ready.place.name))
    search = f"import subprocess; print(subprocess.call(['grep', '-rlF', {str(cache.root())!r}, '/opt']))"
    assert output(ready, tmp_path, search) == "1"


@engine
def test_modules_load_from_bytecode_compiled_at_build_time(tmp_path):
    code = (
        "import _frozen_importlib_external as f; f.SourceLoader.source_to_code = 0; import numpy; print('ok')"
    )
    assert output(real.bundled("blas", "pip")[0], tmp_path, code) == "ok"


@pytest.mark.parametrize("runtime", real.CONTAINERS)
def test_the_default_base_has_what_wheels_expect_and_the_linker_knows_it(runtime, tmp_path):
    names = ["GL", "X11", "Xext", "Xrender", "SM", "ICE", "glib-2.0", "gthread-2.0", "gobject-2.0", "m"]
    code = f"""import ctypes, subprocess
listed = subprocess.check_output(["/sbin/ldconfig", "-p"], text=True).split()
for name in {names}:
    ctypes.CDLL(next(word for word in listed if word.startswith(f"/lib64/lib{{name}}.so.")))
print("loaded")"""
    assert output(real.bundled("blas", "pip", runtime)[0], tmp_path, code) == "loaded"


@in_engines
@pytest.mark.parametrize("load", [True, False], ids=["loaded", "dockerfile"])
def test_a_mix_holds_exactly_its_lock_and_is_removed_afterwards(runtime, load, monkeypatch, tmp_path):
    monkeypatch.setattr("envlag.runtimes.docker.layers.prefers_loading", lambda engine, thin: load)
    environment = real.dated(pip=("six==1.16.0", "idna==3.7"))
    ready, lock, _ = real.built(environment, runtime)
    other = real.prepared(real.dated(pip=("six==1.15.0",)), "local").locks["it"]
    wanted = lock.model_copy(update={"pypi": other.pypi})
    with ready.runtime.mixing() as mixer:
        mixer.start_from(lock, environment)
        mix = Ready(ready.runtime, mixer.build(wanted, environment, Progress()), environment)
        code = "import importlib.util, six; print(six.__version__, importlib.util.find_spec('idna'))"
        assert output(mix, tmp_path, code) == "1.15.0 None"
        built_by = {step["CreatedBy"] for step in ready.runtime.engine.api.history(mix.place.name)}
        assert (built_by == {"envlag"}) == load and mix.place.name in ready.runtime.built()
        layers = [ready.runtime.engine.image(each.place.name)["RootFS"]["Layers"] for each in (ready, mix)]
        assert layers[1][: len(layers[0])] == layers[0]
    assert ready.runtime.engine.image(mix.place.name) is None


@engine
def test_a_changed_package_is_a_thin_layer_and_thin_layers_do_not_pile_up(tmp_path):
    made = [real.built(real.dated(pip=(f"six==1.{n}.0", "idna==3.1")))[0] for n in (12, 11, 10)]
    docker, thin = made[0].runtime, made[1:]
    try:
        first, second = (docker.engine.image(each.place.name)["RootFS"]["Layers"] for each in thin)
        assert first[-1] not in second
        for each in thin:  # it may lie on any whole image that the engine has
            top, *below = (layer["Size"] for layer in docker.engine.api.history(each.place.name))
            assert top < sum(below) / 4
        assert docker.remove(made[0].place.name)
        code = "import idna, six; print(idna.__version__, six.__version__)"
        assert output(made[2], tmp_path, code) == "3.1 1.10.0"
    finally:
        for each in made:
            docker.remove(each.place.name)


def project(folder, setup):
    folder.mkdir()
    (folder / "pyproject.toml").write_text(
        '[project]\nname = "native"\nversion = "1.0"\n'
        '[build-system]\nrequires = ["setuptools"]\nbuild-backend = "setuptools.build_meta"\n'
    )
    (folder / "setup.py").write_text(
        "from setuptools import *\nsetup(ext_modules=[Extension('native', ['n.c'])])"
    )
    (folder / "n.c").write_text(setup)
    return real.dated(pip=(str(folder),))


@engine
def test_a_source_only_package_is_compiled_and_the_compiler_stays_out(tmp_path):
    source = """#include <Python.h>
        static struct PyModuleDef module = {PyModuleDef_HEAD_INIT, "native", "compiled", -1, NULL};
        PyMODINIT_FUNC PyInit_native(void) { return PyModule_Create(&module); }"""
    ready = real.built(project(tmp_path / "native", source))[0]
    assert (
        output(ready, tmp_path, "import native, shutil; print(native.__doc__, shutil.which('gcc'))")
        == "compiled None"
    )


def test_a_package_that_does_not_compile_fails_its_cell_with_the_end_of_the_log(tmp_path):
    (problem,) = real.prepared(project(tmp_path / "native", "#error the reason"), "local").failed
    assert "native 1.0 has no wheel" in problem.reason and "#error the reason" in problem.reason


@in_engines
def test_a_given_base_keeps_its_files_and_an_existing_image_is_used_as_it_is(runtime, tmp_path):
    docker = real.bundled("blas", "pip", runtime)[0].runtime
    tag = f"example.org/base:{uuid.uuid4().hex}"
    ours = bases.ensure_base(docker.engine, docker.platform, None, Progress())
    docker.engine.build(
        "layer.Dockerfile", tag, {"Dockerfile": f"FROM {ours}\nRUN echo mine >/note".encode()}
    )
    made = [tag]
    try:
        ready, lock, _ = real.built(real.dated(base=tag), runtime)
        made += [bases.base_tag(docker.engine, docker.platform, tag), ready.place.name]
        assert output(ready, tmp_path, "print(open('/note').read())") == "mine"
        assert tag not in docker.built()
        existing, found, _ = real.built(
            Environment(existing=Existing(kind="image", name=ready.place.name)), runtime
        )
        assert (found.python, found.distributions) == (lock.python, lock.distributions)
        assert output(existing, tmp_path, "print(open('/note').read())") == "mine"
        with pytest.raises(BadInput, match="Python does not run"):
            real.built(Environment(existing=Existing(kind="image", name=tag)), runtime)
    finally:
        for name in reversed(made):
            docker.engine.remove(name)


@in_engines
def test_a_base_for_another_processor_is_refused(runtime, tmp_path):
    docker, tag = real.bundled("blas", "pip", runtime)[0].runtime, f"example.org/base:{uuid.uuid4().hex}"
    layers.write_archive(tmp_path / "root.tar", {"note": b""})
    nothing = {"Architecture": "s390x", "Os": "linux", "RootFS": {"Layers": []}, "Config": {}}
    layers.load(docker.engine, nothing, tag, tmp_path / "root.tar")
    try:
        with pytest.raises(BuildFailed, match="is for s390x"):
            bases.ensure_base(docker.engine, docker.platform, tag, Progress())
    finally:
        docker.engine.remove(tag)


@pytest.mark.parametrize("runtime", [real.APPTAINER])
def test_a_sif_file_is_used_as_it_is_with_its_variables(runtime, tmp_path):
    ready, lock, _ = real.bundled("blas", "pip", runtime)
    (tmp_path / "it.def").write_text(
        f"Bootstrap: localimage\nFrom: {ready.runtime._base}\n"
        f"%setup\n cp -a {ready.place.name} $APPTAINER_ROOTFS/opt/env\n"
        "%environment\n export PATH=/opt/env/bin:/usr/bin KNOB=7\n"
    )
    build = ["apptainer", "build", "--mksquashfs-args=-noI -noD -noF", "it.sif", "it.def"]
    subprocess.run(build, cwd=tmp_path, check=True)
    (tmp_path / "e.yaml").write_text("existing: image:it.sif")
    existing, found, _ = real.built(load_environment(str(tmp_path / "e.yaml")), None)
    assert (existing.runtime.name, found.distributions) == ("apptainer", lock.distributions)
    assert existing.place.variables["KNOB"] == "7" and "PS1" not in existing.place.variables
    assert output(existing, tmp_path, "import os; print(os.environ['KNOB'])") == "7"


def test_a_full_disk_stops_a_build_before_it_starts(monkeypatch, tmp_path):
    lock = real.bundled("blas", "pip", "local")[1]
    monkeypatch.setattr(shutil, "disk_usage", lambda folder: SimpleNamespace(free=1024**2))
    with pytest.raises(BuildFailed, match="which has 1 MiB free"):
        disk.check_room([lock], tmp_path)


@engine
@pytest.mark.parametrize(("name", "work"), [("ppo-linalg", 40), ("ppo-cartpole", 40), ("tune-sweep", 2)])
def test_rllib_and_tune_run_and_their_workers_report_their_blas(name, work, tmp_path):
    ready = real.bundled("quick", "netlib")[0]
    small = Environment(params={"size": 16, "batch": 40, "iterations": 1, "trials": 2, "epochs": 1})
    outcome = Ready(ready.runtime, ready.place, small).launch(load_scenario(name, tmp_path), 300).outcome
    assert outcome.ending == "done", outcome.reason
    assert outcome.work == work
    assert {(p.role, p.blas) for p in outcome.processes} == {("driver", "netlib"), ("ray worker", "netlib")}
