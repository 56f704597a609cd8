"""If the BLAS is to blame, products and solves slow down and the element-wise control does not."""

from envlag_trial import params, phase

size, repeats = params().get("size", 500), params().get("repeats", 12)

with phase("import"):
    import numpy as np

with phase("build"):
    random = np.random.RandomState(0)
    a, b = random.standard_normal((2, size, size))
    system = a + size * np.eye(size)
    out = np.empty_like(a)

kernels = {
    "products": lambda: np.matmul(a, b, out=out),
    "solves": lambda: np.linalg.solve(system, b),
    "element-wise": lambda: np.sin(np.multiply(a, b, out=out), out=out),
}

with phase("warm-up"):
    for kernel in 2 * list(kernels.values()):
        kernel()

for _ in range(repeats):
    for name, kernel in kernels.items():
        with phase(name, work=1, unit="call"):
            kernel()
