python: "3.9"
as_of: 2022-05-20
conda: ["pytorch=1.11=cpu*", "mkl<2024.1"]
pip: ["ray[rllib]==1.12.1", "protobuf<4"]
