description: Five BLAS builds under numpy alone
budget: 2m
environment:
  python: "3.11"
  as_of: 2026-12-20
axes:
  blas: [openblas, pip, mkl, blis, netlib]
scenarios: [numpy-kernels]
