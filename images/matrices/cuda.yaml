# No release of torch is built for all three, so its version changes too, and the report says so.
description: torch's builds for CUDA 11.8, 12.6 and 13.0, each on one GPU
budget: 10m
environment:
  python: "3.11"
  as_of: 2026-12-20
  pip: [torch, numpy]
  limits: {gpus: 1}
  params: {gpus: 1}
axes:
  cuda: ["12.6", "13.0"]
include:
  - {name: conda-11.8, cuda: "11.8", conda: [pytorch]} # PyPI has no wheel for it
scenarios:
  - network-training
  - {scenario: network-training, name: large-network, params: {width: 4096, batch: 4096}}
