description: IMPALA on two releases of Ray, with torch and three modes of TensorFlow
budget: 19m
axes:
  environment: [ray-1.13.yaml, ray-2.9.yaml]
  params.framework: [torch, tf, tf2, tf2-traced]
x-gpu: &gpu {environment: ray-1.13-gpu.yaml}
include:
  - {name: gpu-torch, <<: *gpu, params.framework: torch}
  - {name: gpu-tf, <<: *gpu, params.framework: tf}
  - {name: gpu-tf2, <<: *gpu, params.framework: tf2}
scenarios:
  - {scenario: impala-wide, params: {workers: auto}}
  - {scenario: impala-wide, name: impala-one, params: {envs: 1, seconds: 4, growth_seconds: 8}}
