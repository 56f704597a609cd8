description: IMPALA with torch or one of TensorFlow's three modes, each in an image with that framework alone
budget: 9m
axes:
  environment: [ray-1.12-torch.yaml]
x-tf: &tf {environment: ray-1.12-tf.yaml}
x-gpu: &gpu {environment: ray-1.13-gpu.yaml}
include:
  - {name: tf, <<: *tf, params.framework: tf}
  - {name: tf2, <<: *tf, params.framework: tf2}
  - {name: tf2-traced, <<: *tf, params.framework: tf2-traced}
  - {name: tf2-ray-1.8, environment: ray-1.8-tf.yaml, params.framework: tf2}
  - {name: gpu-torch, <<: *gpu, params.framework: torch}
  - {name: gpu-tf, <<: *gpu, params.framework: tf}
  - {name: gpu-tf2, <<: *gpu, params.framework: tf2}
scenarios:
  - {scenario: ./impala, params: {workers: 5, stretches: 4, stretch: 1500}}
  - {scenario: ./impala, name: one-worker}
  - {scenario: ./impala, name: one-environment, params: {envs: 1, stretches: 4}}
  - name: soak
    script: impala/soak.py
    phases: true
    needs: [ray, numpy]
    params: {framework: torch, workers: 5, envs: 5, stretches: 100, stretch: 50000}
    deadline: 12h
