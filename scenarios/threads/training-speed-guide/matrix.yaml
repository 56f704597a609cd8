description: ML-Agents' default networks in torch, and the user's Unity builds through mlagents-envs
budget: 9m
axes:
  environment: [cpu.yaml]
x-gpu: &gpu
  environment: cpu.yaml
  cuda: "12"
  conda: ["pytorch=*=cuda*"]
  limits.gpus: 1
  params.gpus: 1
include:
  - {name: several, environment: cpu.yaml, params.environments_per_core: 1}
  - {name: too-many, environment: cpu.yaml, params.environments_per_core: 4}
  - {name: gpu, <<: *gpu}
  - {name: gpu-large-batch, <<: *gpu, params.cases: [vector large]}
  - {name: mlagents, environment: mlagents.yaml}
x-torch: &torch {phases: true, needs: [torch, numpy], deadline: 5m}
x-unity: &unity {phases: true, needs: [mlagents-envs], deadline: 15m}
scenarios:
  - name: updates
    script: trainer/updates.py
    <<: *torch
    params:
      cases: [vector small, vector, vector large, visual, small camera, one agent, many agents]
      large: 16384
      visual: 128
      seconds: 0.4
  # Long enough for readings of the GPU's use.
  - name: gpu-use
    script: trainer/updates.py
    <<: *torch
    params: {cases: [vector], large: 65536, visual: 128, seconds: 5}
  - name: train-vector
    script: trainer/training.py
    <<: *torch
    params: {observations: vector, buffer: 4096, batch: 1024, cycles: 2}
  - name: train-visual
    script: trainer/training.py
    <<: *torch
    params: {observations: visual, buffer: 384, batch: 128, cycles: 1}
  - {name: graphics, script: player/graphics.py, <<: *unity, params: {steps: 500}}
  - {name: time-scale, script: player/time_scale.py, <<: *unity, params: {steps: 200}}
  - {name: crowd, script: player/crowd.py, <<: *unity, params: {players: 8, steps: 50}}
