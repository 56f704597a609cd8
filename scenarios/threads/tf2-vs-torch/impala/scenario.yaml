description: RLlib's IMPALA on an endless environment with 7,000 random inputs
script: main.py
needs: [ray, numpy]
phases: true
params: {framework: torch, workers: 1, envs: 5, gpus: 0, stretches: 8, stretch: 500}
deadline: 10m
