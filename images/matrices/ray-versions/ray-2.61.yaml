python: "3.11"
as_of: 2026-12-20
blas: openblas
conda: ["pytorch=*=cpu*"]
pip: ["ray[rllib]==2.61.0"]
