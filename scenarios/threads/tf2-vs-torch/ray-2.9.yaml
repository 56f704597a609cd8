python: "3.11"
as_of: 2024-03-01
conda: ["pytorch=2.1=cpu*"]
pip: ["ray[rllib]==2.9.3", tensorflow-cpu==2.15.0, tensorflow-probability]
