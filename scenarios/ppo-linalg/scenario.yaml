description: RLlib's PPO on an environment whose every step is a matrix product
script: main.py
needs: [ray, numpy]
phases: true
params: {framework: torch, size: 320, batch: 200, iterations: 4}
deadline: 10m
