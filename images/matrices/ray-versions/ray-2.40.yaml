python: "3.11"
as_of: 2025-01-15
blas: openblas
conda: ["pytorch=*=cpu*"]
pip: ["ray[rllib]==2.40.0"]
