from datetime import date

import pytest

from envlag.locking.locks import lock_for
from envlag.model.environment import Environment

pytestmark = pytest.mark.packages


def test_cells_of_a_blas_matrix_hold_the_same_python_packages():
    shared = {"python": "3.11", "conda": ("pytorch=*=cpu*",), "pip": ("ray[rllib]",)}
    baseline = lock_for(Environment(blas="openblas", **shared), "linux-64")
    wheel = lock_for(Environment(blas="pip", **shared), "linux-64", prefer=baseline)
    assert wheel.distributions == baseline.distributions
    assert {package.name for package in wheel.pypi} - {package.name for package in baseline.pypi} == {"numpy"}


def test_an_old_stack_gets_the_gym_of_its_day():
    environment = Environment(python="3.9", as_of=date(2022, 7, 1), pip=("ray[rllib]==1.13.0",))
    assert lock_for(environment, "linux-64").distributions["gym"] == "0.21.0"
