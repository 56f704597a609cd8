description: A small actor-learner loop in numpy, cheap enough to measure a whole grid of its settings
script: main.py
needs: [numpy]
phases: true
params: {workers: 1, envs: 1}
vary:
  workers: [0, 1, 2, 4]
  envs: [1, 4, 16, 64]
