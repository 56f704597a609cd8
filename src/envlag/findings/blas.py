"""Findings on the library behind numpy's matrix products."""

from envlag.model.finding import Facts, Finding

_OPTIMISED_GFLOPS = 20  # plain loops reach about 10 at best
_CORETYPE = "OPENBLAS_CORETYPE"
_KERNELS = {
    "sse": "katmai coppermine northwood prescott banias atom core2 penryn dunnington nehalem athlon opteron"
    " opteron_sse3 barcelona bobcat nano generic",
    "avx": "sandybridge",
    "avx2": "haswell zen",
    "avx512f": "skylakex cooperlake sapphirerapids",
}
_NEEDS = {kernel: feature for feature, kernels in _KERNELS.items() for kernel in kernels.split()}
_NAMES = {"sse": "SSE", "avx": "AVX", "avx2": "AVX2", "avx512f": "AVX-512"}


def unoptimised(facts: Facts) -> Finding | None:
    # The name `netlib` goes by a file name, under which a system may keep a better library.
    if not facts.blas or facts.blas.blas not in ("netlib", "none") or (facts.gflops or 0) > _OPTIMISED_GFLOPS:
        return None
    library = f" ({facts.blas.library})" if facts.blas.library else ""
    calls = "has no BLAS" if facts.blas.blas == "none" else f"calls netlib, the reference BLAS{library}"
    numpy = "==".join(filter(None, ("numpy", facts.packages.get("numpy"))))
    return Finding(
        id="no-optimised-blas",
        summary=f"numpy {calls}.{_measured(facts)} An optimised BLAS is usually several times faster.",
        fix='conda install -c conda-forge "libblas=*=*openblas"'
        if "libblas" in facts.conda and facts.blas.blas == "netlib"
        else f'pip install --force-reinstall --no-deps --only-binary numpy "{numpy}"',
    )


def wrong_kernel(facts: Facts) -> Finding | None:
    if not facts.blas or facts.blas.blas not in ("pip", "openblas"):
        return None
    forced, features = facts.variables.get(_CORETYPE), facts.host.features
    kernel = facts.blas.blas_kernel or forced or ""
    needs = _NEEDS.get(kernel.lower())
    if needs and needs != "sse" and features and needs not in features:
        problem = f"which needs {_NAMES[needs]}, and this CPU lacks that"
    # A text may not say what the CPU is, and every x86 server since 2015 has AVX2.
    elif needs in ("sse", "avx") and ("avx2" in features or (forced and not features)):
        problem = (
            f"which stops at {_NAMES[needs]}, while {'this CPU has' if features else 'most CPUs have'} AVX2"
        )
    else:
        return None
    # OpenBLAS answers with the name of an alias, such as Katmai for Prescott.
    chosen = f"{_CORETYPE}={forced} picks the kernel" if forced else "OpenBLAS picked the kernel"
    crash = f" numpy {facts.numpy_crash}." if facts.numpy_crash else ""
    return Finding(
        id="wrong-blas-kernel",
        summary=f"{chosen} {kernel}, {problem}.{crash}{_measured(facts)}",
        fix=f"unset {_CORETYPE}" if forced else f"export {_CORETYPE}=Haswell  # or upgrade numpy",
    )


def _measured(facts: Facts) -> str:
    return f" A matrix product ran at {facts.gflops:.1f} GFLOP/s." if facts.gflops else ""
