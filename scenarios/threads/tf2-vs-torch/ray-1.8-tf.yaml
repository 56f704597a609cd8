python: "3.9"
as_of: 2021-11-20
pip: ["ray[rllib]==1.8.0", tensorflow-cpu==2.7.0]
