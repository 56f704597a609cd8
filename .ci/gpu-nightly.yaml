# What the nightly workflow measures. It has no `as_of`, so each night resolves that day's packages.
description: Today's torch and TensorFlow on one GPU
environment:
  python: "3.11"
  cuda: "12.6"
  limits: {gpus: 1}
  params: {gpus: 1}
axes:
  pip: [[torch, numpy]]
include:
  - {name: torch-cuda-13.0, cuda: "13.0", pip: [torch, numpy]}
  - {name: torch-conda, conda: [pytorch]}
  - {name: tensorflow, pip: [tensorflow], params.framework: keras}
scenarios: [network-training]
