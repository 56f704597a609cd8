python: "3.11"
as_of: 2026-12-20
pip: ["ray[tune]==2.61.0", tensorflow-cpu]
