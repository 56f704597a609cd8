python: "3.11"
as_of: 2026-12-20
blas: openblas
conda: ["pytorch=*=cpu*"]
pip: ["ray[rllib]"]
params: {batch: 100, iterations: 8}
