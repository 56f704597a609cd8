"""The kinds of difference."""

from envlag.model.difference import Difference


def describe(difference: Difference) -> str:
    return str(difference)


def setting(difference: Difference, side: str | None) -> str:
    """One side of a difference, to follow `with`: `numpy 2.1.0`, `OMP_NUM_THREADS=1` or `no numba`."""
    name = {"blas": "BLAS", "python": "Python", "cuda": "CUDA"}.get(difference.key, difference.name)
    if side is None:
        absent = {"env": f"{name} unset", "param": f"{name} unset", "limit": f"no {name} limit"}
        return absent.get(difference.kind, f"no {name}")
    if difference.kind in ("env", "param", "limit"):
        return f"{name}={side}" if side else f'{name}=""'
    return side if difference.kind == "blas" else f"{name} {side}"
