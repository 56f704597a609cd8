python: "3.11"
as_of: 2026-08-20
blas: netlib
conda: ["pytorch=*=cpu*"]
pip: ["ray[rllib]"]
params: {batch: 100, iterations: 8}
