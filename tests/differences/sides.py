"""Made-up sides, from short spellings."""

from envlag.differences.slots import Locked
from envlag.model.environment import Environment
from envlag.model.lock import CondaPackage, Lock, PypiPackage
from envlag.model.survey import Distribution, Survey


def conda(spelled, *depends, provides=None):
    name, version, build = [*spelled.split(), "0"][:3]
    provided = {provides: version} if provides else {}
    return CondaPackage(
        name=name, version=version, build=build, sha256=spelled, depends=depends, provides=provided
    )


def wheel(spelled):
    name, version, tag = [*spelled.split(), "py3-none-any"][:3]
    return PypiPackage(name=name, version=version, filename=f"{name}-{version}-{tag}.whl", sha256=spelled)


def side(*packages, python="3.11.9", blas=None, **environment):
    from_conda = (conda(f"python {python}"), *(p for p in packages if isinstance(p, CondaPackage)))
    pypi = tuple(wheel(p) for p in packages if isinstance(p, str))
    lock = Lock(platform="linux-64", python=python, blas=blas, conda=from_conda, pypi=pypi)
    return Locked(Environment(**environment), lock)


def survey(of, **requires):
    found = {
        name: Distribution(version=version, requires=requires.get(name, ()), tops=(name,))
        for name, version in of.lock.distributions.items()
    }
    return Survey(python=of.lock.python, system="Linux", machine="x86_64", distributions=found)


NUMPY = conda("numpy 2.0 py311h1_0", "libblas", provides="numpy")
OPENBLAS = (
    conda("libblas 3.9 openblas", "libopenblas"),
    conda("libopenblas 0.3.29", "libgfortran"),
    conda("libgfortran 14"),
    NUMPY,
)
NETLIB = (conda("libblas 3.9 netlib", "libgfortran"), conda("libgfortran 15"), NUMPY)
