description: Four BLAS builds under numpy, RLlib's PPO and Tune
budget: 7m
environment:
  python: "3.11"
  as_of: 2026-12-20
  conda: ["pytorch=*=cpu*"]
  pip: ["ray[rllib]"]
axes:
  blas: [openblas, pip, mkl, netlib]
scenarios: [numpy-kernels, ppo-linalg, tune-sweep]
