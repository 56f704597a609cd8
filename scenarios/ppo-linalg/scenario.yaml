description: RLlib's PPO on an environment whose every step is a matrix product
script: main.py
needs: [ray, numpy]
phases: true
params: {framework: torch, size: 320, batch: 200, iterations: 4, workers: 1, envs: 1, gpus: 0}
vary:
  workers: {values: [0, 1, 2, 4, 8, 16, 32], at_most: cores}
  envs: [1, 4, 16]
  framework:
    values: [torch, tf, tf2, tf2-traced]
    needs: {torch: torch, tf: tensorflow, tf2: tensorflow, tf2-traced: tensorflow}
  gpus: {values: [0, 1], at_most: gpus}
  batch: {values: [100, 200, 800], changes_learning: true}
deadline: 10m
