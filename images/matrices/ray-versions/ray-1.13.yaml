python: "3.9"
as_of: 2022-07-01
conda: ["pytorch=1.11=cpu*", "mkl<2024.1"]
pip: ["ray[rllib]==1.13.0"]
