# PyPI's torch is a CUDA build of 3 GB, so it is here only as a GPU cell, which a host without one skips.
description: torch and TensorFlow, from conda and from pip, on the CPU and on a GPU
budget: 10m
environment:
  python: "3.11"
  as_of: 2026-12-20
axes:
  conda: [pytorch-cpu]
x-keras: &keras {params.framework: keras}
x-gpu: &gpu {cuda: "12.6", limits.gpus: 1, params.gpus: 1}
include:
  - {name: tensorflow-conda, conda: ["tensorflow=*=cpu*"], <<: *keras}
  - {name: tensorflow-pip, pip: [tensorflow-cpu], <<: *keras}
  - {name: torch-pip-gpu, pip: [torch, numpy], <<: *gpu}
  - {name: tensorflow-pip-gpu, pip: [tensorflow], <<: [*keras, *gpu]}
scenarios: [network-training]
