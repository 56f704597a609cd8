description: RLlib's PPO over pip's numpy, two of conda's, and one compiled with no BLAS
budget: 15m
environment:
  python: "3.11"
  as_of: 2026-12-20
  conda: ["pytorch=*=cpu*"]
  pip: ["ray[rllib]"]
axes:
  blas: [pip, none, openblas, netlib]
include:
  - name: none-with-gpu
    blas: none
    cuda: "12"
    conda: ["pytorch=*=cuda*"]
    limits: {gpus: 1}
    params: {gpus: 1}
scenarios:
  - ./show-config
  - {scenario: ppo-linalg, params: {batch: 100, iterations: 2}}
  - {scenario: ppo-cartpole, params: {iterations: 2}}
  - numpy-kernels
