"""numpy built from source to call no BLAS at all."""

from packaging.version import Version

from envlag.model.lock import PypiPackage

_NO_BLAS = ("setup-args=-Dblas=none", "setup-args=-Dlapack=none", "setup-args=-Dallow-noblas=true")


def without_blas(numpy: PypiPackage) -> PypiPackage:
    # Before Meson, numpy has no such settings, and does without when the builder holds no BLAS.
    uses_meson = Version(numpy.version).release >= (1, 26)
    return numpy.model_copy(update={"build_settings": _NO_BLAS if uses_meson else ()})
