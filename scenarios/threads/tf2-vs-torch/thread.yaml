format: 1
source: Ray forum, "Tf2 slower 6-8 times than pytorch"
start_together: true

# The poster gives no version. The script uses Ray 1's API, and 1.12 is the last before tf2's leaks were fixed.
x-torch: &torch ray-1.12-torch
x-posters: &posters {scenario: impala}
x-one: &one {scenario: one-worker}

claims:
  - id: 1a
    says: tf2 is several times slower than torch, with 5 workers of 5 environments.
    reported: 6x to 8x
    <<: *posters
    cell: tf2
    against: *torch
    at_least: 4.5x
    at_most: 10x
  - id: 1b
    says: So it is with one worker and one environment.
    reported: at least 5x
    scenario: one-environment
    cell: tf2
    against: *torch
    at_least: 4x
  - id: 1c
    says: So it is on Ray 1.8 and TensorFlow 2.7, with one worker.
    reported: 6x to 8x
    <<: *one
    cell: tf2-ray-1.8
    against: *torch
    at_least: 4.5x
    at_most: 10x
  - id: 1d
    says: So it is with the learner on a GPU.
    reported: 6x to 8x
    <<: *posters
    cell: gpu-tf2
    against: gpu-torch
    at_least: 4.5x
    at_most: 10x
  - id: 2a
    says: tf2 takes several times torch's RAM.
    reported: 2x to 3x
    <<: *posters
    cell: tf2
    against: *torch
    metric: memory
    at_least: 1.5x
  - id: 2b
    says: tf2's workers grow fast enough to add 90 GB in 10 million steps, in MiB per 1,000 steps.
    reported: 100 GB against 10 GB
    <<: *posters
    cell: tf2
    metric: fact:workers' MiB per 1,000 steps
    at_least: 8.5  # the poster gives no length, but speaks of millions of steps
  - id: 2c
    says: tf2 takes several times torch's GPU memory.
    reported: 2x to 3x
    <<: *posters
    cell: gpu-tf2
    against: gpu-torch
    metric: gpu-memory
    at_least: 1.5x
    at_most: 4.5x
  - id: 3a
    says: tf, in graph mode, is faster than torch.
    reported: 0.67x the time
    <<: *one
    cell: tf
    against: *torch
    at_most: 0.85x
  - id: "4"
    says: tf takes a fraction of tf2's RAM.
    reported: 0.25x
    <<: *one
    cell: tf
    against: tf2
    metric: memory
    at_most: 0.5x
  - id: 5a
    says: With torch, the GPU is busy for about a third of the time.
    reported: 35%
    <<: *posters
    cell: gpu-torch
    metric: gpu
    at_least: 20%
    at_most: 50%
  - id: 5b
    says: With tf, it is busier.
    reported: 60%
    <<: *posters
    cell: gpu-tf
    metric: gpu
    at_least: 45%
    at_most: 75%
  - id: "6"
    says: torch crashes within 5 million steps.
    reported: after some millions
    needs_full: true
    scenario: soak
    cell: *torch
    metric: fact:ending
    equals: crashed

controls:
  - id: eager
    says: Eager tf2 is slower than torch at all.
    <<: *one
    cell: tf2
    against: *torch
    at_least: 1.25x
  - id: graph
    says: Eager tf2 is slower than the same TensorFlow in graph mode.
    <<: *one
    cell: tf2
    against: tf
    at_least: 1.25x
  - id: calls
    says: With one environment, and so five times the calls of the policy, the gap is wider.
    scenario: one-environment
    cell: tf2
    against: *torch
    at_least: 2x

explanation:
  - says: >-
      tf2 is slow because Ray 1 runs it eagerly, one operation at a time. The same TensorFlow is faster
      once the policy is a graph.
    holding: [eager, graph, trace]
  - says: The price is paid for each call of the policy, so it weighs most where a worker has few environments.
    holding: [eager, calls]
  - says: Neither the poster's workers nor an older Ray and TensorFlow give the reported gap on this host's CPUs.
    refuted: [1a, 1c]
  - says: The poster's 100 GB is neither a fixed cost of tf2 on CPUs, nor a steady leak in its workers.
    refuted: [2a, 2b, "4"]

remedies:
  - id: trace
    says: "`eager_tracing=True`, the default since Ray 2.6, shortens tf2's time."
    <<: *one
    cell: tf2-traced
    against: tf2
    at_most: 0.85x

full:
  impala: {params: {stretches: 50, stretch: 10000}, deadline: 1h}
  one-worker: {params: {stretches: 40, stretch: 2500}, deadline: 1h}
  one-environment: {params: {stretches: 40}, deadline: 1h}
