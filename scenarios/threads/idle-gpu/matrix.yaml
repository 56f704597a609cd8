description: DQN on episodes that lengthen, and PPO at two sizes
budget: 9m
environment:
  python: "3.11"
  as_of: 2026-12-20
  blas: openblas
  conda: ["pytorch=*=cpu*"]
  pip: ["ray[rllib]"]
x-gpu: &gpu
  cuda: "12"
  conda: ["pytorch=*=cuda*"]
  limits.gpus: 1
  params.gpus: 1
include:
  - {name: truncated, params.batch_mode: truncate_episodes, params.fragment: 50}
  - {name: 30-passes, params.passes: 30}
  - {name: gpu, <<: *gpu}
scenarios:
  - ./dqn-episodes
  - {scenario: ./dqn-episodes, name: dqn-apart, params: {apart: 5}}
  - {scenario: ppo-cartpole, name: ppo-small, params: {minibatch: 128, width: 256, iterations: 2}}
  - {scenario: ppo-cartpole, name: ppo-large, params: {batch: 16000, minibatch: 4000, width: 1024, passes: 30}}
