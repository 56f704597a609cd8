description: RLlib's IMPALA on an endless environment with 7,000 random inputs, where the framework sets the pace
script: main.py
needs: [ray, numpy]
phases: true
params: {framework: torch, envs: 5, seconds: 6}
deadline: 10m
