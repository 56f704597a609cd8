description: RLlib's PPO over pip's numpy, two of conda's, and one compiled with no BLAS
budget: 9m
environment:
  python: "3.11"
  as_of: 2026-12-20
axes:
  blas: [pip, none, openblas, netlib]
  conda: ["pytorch=*=cpu*"]
  pip: ["ray[rllib]"]
include:
  - name: none-with-gpu
    blas: none
    cuda: "12"
    conda: ["pytorch=*=cuda*"]
    pip: ["ray[rllib]"]
    limits: {gpus: 1}
    params: {gpus: 1}
  - {name: debian, base: "debian:12", apt: [python3-numpy, libblas3]}
  - {name: debian-openblas, base: "debian:12", apt: [python3-numpy, libblas3, libopenblas0-pthread]}
scenarios:
  - ./system-numpy
  - ./show-config
  - {scenario: ppo-linalg, params: {batch: 100, iterations: 2}}
  - {scenario: ppo-cartpole, params: {iterations: 2}}
  - numpy-kernels
