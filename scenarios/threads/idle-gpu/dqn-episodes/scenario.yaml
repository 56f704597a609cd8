description: RLlib's DQN, on the old API stack, in an environment whose episodes lengthen
script: main.py
needs: [ray, numpy, torch]
phases: true
params: {batch_mode: complete_episodes, fragment: 1, iterations: 12, growth: 0.5, worker_gpus: 0.2, apart: 0}
deadline: 10m
