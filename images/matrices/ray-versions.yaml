description: PPO, IMPALA and Tune on four releases of Ray, each with the packages of its day
budget: 20m
axes:
  environment:
    - ray-versions/ray-2.61.yaml
    - ray-versions/ray-2.40.yaml
    - ray-versions/ray-2.9.yaml
    - ray-versions/ray-1.13.yaml
include:
  - {name: ray-2.61-old-stack, environment: ray-versions/ray-2.61.yaml, params.stack: old}
scenarios: [ppo-cartpole, impala-wide, tune-sweep]
