format: 1
source: Ray forum, on Tune being slower when GPU drivers are present

x-sweep: &sweep {scenario: keras-sweep}
x-logical: &logical Its GPUs are logical. Ray queues the trials for them, and all training is on the CPU.
x-short: &short The length of a trial is our choice.

claims:
  - id: "1"
    says: With GPUs present but unused, the same environment is slower.
    reported: 1.27x (83.4 to 105.7 s)
    <<: *sweep
    cell: real-cpu-build
    against: cpu-build
    at_least: 1.1x
  - id: 2a
    says: On a GPU machine, TensorFlow's GPU build is slower than its CPU build, with no GPU per trial.
    reported: 1.19x (105.7 to 125.8 s)
    <<: *sweep
    cell: real-unused
    against: real-cpu-build
    at_least: 1.1x
  - id: 2b
    says: So it is on a machine with no GPU.
    reported: 1.19x, with GPUs
    <<: *sweep
    cell: gpu-build
    against: cpu-build
    at_least: 1.1x
  - id: 2c
    says: So it is with Ray 2.61 and its day's TensorFlow.
    reported: 1.19x, with GPUs
    <<: *sweep
    cell: 2.61-gpu-build
    against: 2.61-cpu-build
    at_least: 1.1x
  - id: 3a
    says: One GPU per trial makes the sweep slower.
    reported: 2.7x (125.8 to 344.8 s)
    <<: *sweep
    cell: real-one
    against: real-unused
    at_least: 1.25x  # no upper end, since the host's CPUs per GPU set the ratio
  - id: 3b
    says: So does one logical GPU per trial.
    reported: 2.7x, with real GPUs
    <<: *sweep
    cell: logical-one
    against: gpu-build
    at_least: 1.25x
    built_in: *logical
  - id: 3c
    says: So does one logical GPU per trial on Ray 2.61.
    reported: 2.7x, with real GPUs
    <<: *sweep
    cell: 2.61-logical-one
    against: 2.61-gpu-build
    at_least: 1.25x
    built_in: *logical
  - id: 4a
    says: On the GPU build, `ray.init(num_gpus=0)` does not change the time.
    reported: no change
    <<: *sweep
    cell: real-ray-told-none
    against: real-unused
    at_least: 0.85x
    at_most: 1.18x
  - id: 4b
    says: Nor does naming the GPUs in the driver's `CUDA_VISIBLE_DEVICES`.
    reported: no change
    <<: *sweep
    cell: real-all-visible
    against: real-unused
    at_least: 0.85x
    at_most: 1.18x
  - id: "5"
    says: Trials with no GPU log `CUDA_ERROR_NO_DEVICE`.
    reported: logged
    <<: *sweep
    cell: real-unused
    metric: fact:CUDA_ERROR_NO_DEVICE
    equals: logged
  - id: "6"
    says: Start-up is a large fixed cost, in seconds before the first epoch.
    reported: 25 s
    <<: *sweep
    cell: gpu-build
    metric: fact:seconds to the first epoch
    at_least: 12
    at_most: 50

controls:
  - id: queue
    says: With one logical GPU per trial, fewer trials run at once.
    <<: *sweep
    cell: logical-one
    against: gpu-build
    metric: fact:peak concurrency
    at_most: 0.5x
    built_in: *logical
  - id: each
    says: Each of those trials takes no longer, within a quarter.
    <<: *sweep
    cell: logical-one
    against: gpu-build
    metric: fact:seconds per trial
    at_most: 1.25x
    built_in: *logical
  - id: real-each
    says: With a real GPU, each trial takes no longer, within a quarter.
    <<: *sweep
    cell: real-one
    against: real-unused
    metric: fact:seconds per trial
    at_most: 1.25x
  - id: imports
    says: Starting TensorFlow is a large share of each trial.
    <<: *sweep
    cell: gpu-build
    metric: fact:start-up share of a trial
    at_least: 0.25
    built_in: *short
  - id: hidden
    says: Ray 1.2 empties `CUDA_VISIBLE_DEVICES` in a trial with no GPU, whatever the driver set.
    <<: *sweep
    cell: logical-unused
    metric: fact:CUDA_VISIBLE_DEVICES in a trial
    equals: empty
  - id: shown
    says: Ray 2.61 does not empty it.
    <<: *sweep
    cell: 2.61-logical-unused
    metric: fact:CUDA_VISIBLE_DEVICES in a trial
    not_equals: empty

explanation:
  - says: >-
      Queueing alone is enough to slow the sweep: with one GPU each, fewer trials run at once.
      To compare CPU and GPU, hold the number of trials at once equal, or compare the time per trial.
    holding: [3b, queue, each]
  - says: On this host's GPU a trial is not much slower, so the loss is the queue's.
    holding: [3a, real-each]
  - says: On this host's GPU each trial is slower too.
    holding: [3a]
    refuted: [real-each]
  - says: >-
      Ray 1.2 already hides the GPUs from a trial that asked for none, so setting `CUDA_VISIBLE_DEVICES` in the
      driver cannot reach it. A trial that sees no GPU is what CUDA reports as `CUDA_ERROR_NO_DEVICE`.
    holding: [hidden]
  - says: >-
      Ray 2.61 does not hide them, so a trial that asked for none can still take one. Give the container no GPU
      (`limits: {gpus: 0}`), or set `CUDA_VISIBLE_DEVICES` empty.
    holding: [shown]
  - says: Every trial starts a process and imports TensorFlow again, which weighs heavily in a short sweep.
    holding: [imports]

remedies:
  - id: fraction
    says: An eighth of a logical GPU per trial ends the queue.
    <<: *sweep
    cell: logical-eighth
    against: logical-one
    at_most: 0.8x
    built_in: *logical
  - id: real-fraction
    says: So does an eighth of a real GPU.
    <<: *sweep
    cell: real-eighth
    against: real-one
    at_most: 0.8x
  - id: reuse
    says: "`reuse_actors=True` spares later trials the start of TensorFlow, and shortens the sweep."
    <<: *sweep
    cell: reused
    against: gpu-build
    at_most: 0.9x
    built_in: *short

full:
  keras-sweep: {params: {trials: 64, samples: 60000, epochs: 12}, deadline: 2h}
