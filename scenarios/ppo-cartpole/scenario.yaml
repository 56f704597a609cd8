description: RLlib's PPO on CartPole. The control, in which numpy's BLAS has nothing to do
script: main.py
needs: [ray, numpy]
phases: true
params: {framework: torch, batch: 1000, iterations: 3}
deadline: 10m
