import pytest

from envlag.locking import cpu_builds
from envlag.model.environment import Environment
from envlag.model.errors import Unsolvable
from tests.differences.sides import conda, side

PINS = ("torch==2.4.1", "nvidia-cublas-cu12==12.1", "triton==3.0", "nvidia-ml-py==12", "six==1")


def solver(offered):
    """conda has one release of torch."""

    def solve(environment):
        if not all(offered.startswith(spec.removeprefix("pytorch=")) for spec in environment.conda):
            raise Unsolvable("No such release.")
        held = [conda(f"pytorch {offered} cpu", provides="torch") for _ in environment.conda]
        return side(*held, *(pin.replace("==", " ") for pin in environment.pip)).lock

    return solve


@pytest.mark.parametrize(
    ("offered", "said"), [("2.4.1", "torch 2.4.1, "), ("2.4.0", "torch 2.4.1 (as 2.4.0), ")]
)
def test_condas_torch_stands_in_for_the_wheel_and_its_cuda_libraries(offered, said):
    lock = cpu_builds.resolve(Environment(pip=PINS), solver(offered))
    assert lock.distributions == {"torch": offered, "nvidia-ml-py": "12", "six": "1"}
    assert f"{said}and 2 CUDA packages are left out" in cpu_builds.said(lock)[0]


def test_another_minor_release_is_never_taken():
    with pytest.raises(Unsolvable, match=r"no CPU build of torch 2\.4\.1"):
        cpu_builds.resolve(Environment(pip=PINS), solver("2.5.0"))


def test_a_cpu_wheel_stays_and_nothing_is_said():
    lock = cpu_builds.resolve(Environment(pip=["torch==2.4.1+cpu"]), solver("2.4.1"))
    assert (lock.distributions, lock.notes) == ({"torch": "2.4.1+cpu"}, ())
