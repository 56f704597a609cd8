# An ordinary matrix. Only the cells and scenarios that thread.yaml names are built and launched.
budget: 5m
environment: {python: "3.11"}
include:
  - {name: posted, params.container: list}
  - {name: mended, params.container: set}
scenarios:
  - {script: main.py, name: search, phases: true, params: {size: 2000}}
