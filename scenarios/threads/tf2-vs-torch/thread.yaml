format: 1
source: Ray forum, "Tf2 slower 6-8 times than pytorch"

# The poster gives no version. The script uses Ray 1's API, so Ray 1.13 stands for it.
x-cells:
  - &torch ray-1.13,framework=torch
  - &tf ray-1.13,framework=tf
  - &tf2 ray-1.13,framework=tf2
  - &traced ray-1.13,framework=tf2-traced
  - &torch-2 ray-2.9,framework=torch
  - &tf-2 ray-2.9,framework=tf
  - &tf2-2 ray-2.9,framework=tf2
  - &traced-2 ray-2.9,framework=tf2-traced
x-wide: &wide {scenario: impala-wide}

claims:
  - id: 1a
    says: tf2 is several times slower than torch.
    reported: 6x to 8x
    <<: *wide
    cell: *tf2
    against: *torch
    at_least: 4.5x
    at_most: 10x
  - id: 1b
    says: So it is with one worker and one environment.
    reported: at least 5x
    scenario: impala-one
    cell: *tf2
    against: *torch
    at_least: 4x
  - id: 1c
    says: So it is on Ray 2.9, with tracing off.
    reported: 6x to 8x
    <<: *wide
    cell: *tf2-2
    against: *torch-2
    at_least: 4.5x
    at_most: 10x
  - id: 1d
    says: So it is with the learner on a GPU.
    reported: 6x to 8x
    <<: *wide
    cell: gpu-tf2
    against: gpu-torch
    at_least: 4.5x
    at_most: 10x
  - id: 2a
    says: tf2 takes several times torch's RAM.
    reported: 2x to 3x
    <<: *wide
    cell: *tf2
    against: *torch
    metric: memory
    at_least: 1.5x
  - id: 2b
    says: tf2's workers grow fast enough to add 90 GB in 10 million steps, in MiB per 1,000 steps.
    reported: 100 GB against 10 GB
    scenario: impala-one
    cell: *tf2
    metric: fact:workers' MiB per 1,000 steps
    at_least: 8.5  # the poster gives no length, but speaks of millions of steps
  - id: 2c
    says: tf2 takes several times torch's GPU memory.
    reported: 2x to 3x
    <<: *wide
    cell: gpu-tf2
    against: gpu-torch
    metric: gpu-memory
    at_least: 1.5x
    at_most: 4.5x
  - id: 3a
    says: tf, in graph mode, is faster than torch.
    reported: 0.67x the time
    <<: *wide
    cell: *tf
    against: *torch
    at_most: 0.85x
  - id: 3b
    says: So it is on Ray 2.9.
    reported: 0.67x the time
    <<: *wide
    cell: *tf-2
    against: *torch-2
    at_most: 0.85x
  - id: "4"
    says: tf takes a fraction of tf2's RAM.
    reported: 0.25x
    <<: *wide
    cell: *tf
    against: *tf2
    metric: memory
    at_most: 0.5x
  - id: 5a
    says: With torch, the GPU is busy for about a third of the time.
    reported: 35%
    <<: *wide
    cell: gpu-torch
    metric: gpu
    at_least: 20%
    at_most: 50%
  - id: 5b
    says: With tf, it is busier.
    reported: 60%
    <<: *wide
    cell: gpu-tf
    metric: gpu
    at_least: 45%
    at_most: 75%
  - id: "6"
    says: torch crashes after some millions of steps.
    reported: a crash
    skip: >-
      It takes hours for each trial, and the thread names no error to look for.
      With `--full`, a crash within the first ten minutes shows as a failed cell.

controls:
  - id: eager
    says: Eager tf2 is slower than torch at all.
    <<: *wide
    cell: *tf2
    against: *torch
    at_least: 1.25x
  - id: graph
    says: Eager tf2 is slower than the same TensorFlow in graph mode.
    <<: *wide
    cell: *tf2
    against: *tf
    at_least: 1.25x
  - id: memory-2.9
    says: On Ray 2.9, tf2 and torch take the same RAM, within half.
    <<: *wide
    cell: *tf2-2
    against: *torch-2
    metric: memory
    at_least: 0.67x
    at_most: 1.5x
  - id: torch-growth
    says: torch's workers do not grow at that pace, in MiB per 1,000 steps.
    scenario: impala-one
    cell: *torch
    metric: fact:workers' MiB per 1,000 steps
    at_most: 8.5

explanation:
  - says: >-
      tf2 is slow because Ray 1 runs it eagerly, one operation at a time. The same TensorFlow is faster
      once the policy is a graph.
    holding: [eager, graph, trace]
  - says: >-
      A short run shows no large gap in RAM, so the poster's 100 GB is not a fixed cost of tf2.
      Both frameworks are installed in every cell, and RLlib imports both, which brings the ratios nearer to 1.
    refuted: [2a, "4"]

remedies:
  - id: trace
    says: "`eager_tracing=True` shortens tf2's time."
    <<: *wide
    cell: *traced
    against: *tf2
    at_most: 0.85x
  - id: trace-2.9
    says: So it does on Ray 2.9, where it is the default.
    <<: *wide
    cell: *traced-2
    against: *tf2-2
    at_most: 0.85x

full:
  impala-wide: {params: {workers: 5, seconds: 600}, deadline: 1h}
  impala-one: {params: {seconds: 120, growth_seconds: 240}, deadline: 1h}
