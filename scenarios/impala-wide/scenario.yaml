description: RLlib's IMPALA on an endless environment with 7,000 random inputs, where the framework sets the pace
script: main.py
needs: [ray, numpy]
phases: true
params: {framework: torch, workers: 1, envs: 5, gpus: 0, seconds: 6}
vary:
  workers: {values: [1, 2, 4, 8, 16, 32], at_most: cores}
  envs: [1, 5, 10]
  framework:
    values: [torch, tf, tf2, tf2-traced]
    needs: {torch: torch, tf: tensorflow, tf2: tensorflow, tf2-traced: tensorflow}
  gpus: {values: [0, 1], at_most: gpus}
deadline: 10m
