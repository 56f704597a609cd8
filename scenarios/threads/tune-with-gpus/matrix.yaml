description: Tune on Ray 1.2 and 2.61, with TensorFlow's CPU and GPU builds, and GPUs that are absent, logical or real
budget: 9m
axes:
  environment: [cpu-build.yaml, gpu-build.yaml, 2.61-cpu-build.yaml, 2.61-gpu-build.yaml]

x-logical: &logical {environment: gpu-build.yaml, params.logical_gpus: true}
x-logical-now: &logical-now {environment: 2.61-gpu-build.yaml, params.logical_gpus: true}
x-real: &real {environment: gpu-build.yaml, conda: [cudatoolkit=10.1, cudnn=7.6], limits.gpus: 1}

include:
  - {name: reused, environment: gpu-build.yaml, params.reuse_actors: true}
  - {name: logical-unused, <<: *logical, env.CUDA_VISIBLE_DEVICES: "0"}
  - {name: logical-one, <<: *logical, params.gpus: 1}
  - {name: logical-eighth, <<: *logical, params.gpus: 0.125}
  - {name: 2.61-logical-unused, <<: *logical-now, env.CUDA_VISIBLE_DEVICES: "0"}
  - {name: 2.61-logical-one, <<: *logical-now, params.gpus: 1}
  - {name: real-cpu-build, environment: cpu-build.yaml, limits.gpus: 1, params.gpus: 0}
  - {name: real-unused, <<: *real, params.gpus: 0}
  - {name: real-ray-told-none, <<: *real, params.gpus: 0, params.ray_gpus: 0}
  - {name: real-all-visible, <<: *real, params.gpus: 0, env.CUDA_VISIBLE_DEVICES: "0"}
  - {name: real-one, <<: *real, params.gpus: 1}
  - {name: real-eighth, <<: *real, params.gpus: 0.125}
scenarios: [./keras-sweep]
