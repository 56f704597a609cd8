python: "3.11"
as_of: 2024-03-01
blas: openblas
conda: ["pytorch=2.1=cpu*"]
pip: ["ray[rllib]==2.9.3"]
