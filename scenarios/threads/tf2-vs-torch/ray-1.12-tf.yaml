python: "3.9"
as_of: 2022-05-20
pip: ["ray[rllib]==1.12.1", tensorflow-cpu==2.8.1, "protobuf<4"]
