python: "3.9"
as_of: 2022-07-01
conda: ["pytorch=1.11=cuda112*", "mkl<2024.1"]  # TensorFlow 2.9 finds the CUDA 11.2 that this brings
pip: ["ray[rllib]==1.13.0", tensorflow==2.9.1]
cuda: "11.2"
limits: {gpus: 1}
params: {gpus: 1}
