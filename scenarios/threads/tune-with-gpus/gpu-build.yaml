python: "3.8"
as_of: 2021-07-01
pip: ["ray[tune]==1.2.0", tensorflow==2.2.0]
