description: Four BLAS builds under numpy, RLlib's PPO and Tune
budget: 9m
environment:
  python: "3.11"
  as_of: 2026-12-20
  conda: ["pytorch=*=cpu*"]
  pip: ["ray[rllib]"]
axes:
  blas: [openblas, pip, mkl, netlib]
scenarios:
  - {scenario: numpy-kernels, params: {repeats: 30}}
  - {scenario: ppo-linalg, params: {batch: 100, iterations: 8}}
  - tune-sweep
