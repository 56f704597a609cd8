"""Real environments, built once for all tests and kept in the usual cache."""

import functools
import shutil

import pytest

from envlag.config.matrices import load_matrix
from envlag.measure.preparation import Preparation
from envlag.model.environment import Environment
from envlag.model.matrix import Cell, Matrix
from envlag.model.progress import Progress
from envlag.runtimes.choice import Runtimes
from envlag.runtimes.local import LocalRuntime


def _if_installed(name):
    absent = pytest.mark.skipif(not shutil.which(name), reason=f"{name} is not installed")
    return pytest.param(name, marks=[absent, pytest.mark.packages])


DOCKER = pytest.param("docker", marks=pytest.mark.engine)
PODMAN, APPTAINER = _if_installed("podman"), _if_installed("apptainer")
ENGINES = [DOCKER, PODMAN]
CONTAINERS = [*ENGINES, APPTAINER]


def prepared(environment, runtime="docker", path=None, build=True):
    matrix = Matrix(name="test", path=path, cells=(Cell(name="it", environment=environment),), scenarios=())
    preparation = Preparation(matrix, Runtimes(runtime, [environment]), Progress())
    preparation.lock()
    if build:
        preparation.build()
    return preparation


def built(environment, runtime="docker", path=None):
    """Its Ready, lock and survey."""
    preparation = prepared(environment, runtime, path)
    assert not preparation.failed, preparation.failed[0].reason
    return preparation.ready["it"], preparation.locks["it"], preparation.surveys["it"]


@functools.cache
def bundled(matrix, cell, runtime="docker"):
    loaded = load_matrix(matrix)
    return built(next(c.environment for c in loaded.cells if c.name == cell), runtime, loaded.path)


def dated(python="3.11", **keys):
    """By default the same Python as the bundled matrices, so that nothing more is downloaded for it."""
    return Environment(python=python, as_of=load_matrix("blas").cells[0].environment.as_of, **keys)


@functools.cache
def isolated():
    """The runtime for Ray, which must have no network. A folder takes half as long to build as an image."""
    return "local" if LocalRuntime().isolates else "docker"
