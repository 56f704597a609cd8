format: 1
source: Unity forum, "Please provide a guide to optimizing training speed"

inputs:
  unity:
    says: the executable of a Linux build with vector observations
    scenarios: [graphics, time-scale]
    with_folder: true
  unity-visual:
    says: the executable of a Linux build with visual observations
    scenarios: [crowd]
    with_folder: true
  display:
    says: the socket of an X server, such as Xvfb's
    scenarios: [graphics, crowd]
    at: /tmp/.X11-unix

x-built-in: &simulated The environments are ours, and a step of one is a fixed amount of arithmetic.

claims:
  - id: 1a
    says: A GPU does not speed up the updates of a small fully connected network, in batches of 1,024.
    reported: no gain
    scenario: updates
    cell: gpu
    against: cpu
    metric: phase:vector
    at_least: 0.8x
  - id: 1b
    says: Nor does it speed up the whole of training on vector observations.
    reported: no gain
    scenario: train-vector
    cell: gpu
    against: cpu
    at_least: 0.8x
    built_in: *simulated
  - id: 2a
    says: A GPU speeds up the updates of a visual network.
    reported: it helps
    scenario: updates
    cell: gpu
    against: cpu
    metric: phase:visual
    at_most: 0.8x
  - id: 2b
    says: It speeds up those of the small network in very large batches.
    reported: it helps
    scenario: updates
    cell: gpu
    against: cpu
    metric: phase:vector large
    at_most: 0.8x
  - id: 2c
    says: Larger batches raise the GPU's use.
    reported: higher
    scenario: gpu-use
    cell: gpu-large-batch
    against: gpu
    metric: gpu
    at_least: 1.25x
  - id: 3a
    says: On vector observations, the CPU with an environment for each core beats the GPU with one environment.
    reported: an open question
    scenario: train-vector
    cell: several
    against: gpu
    at_most: 0.9x
    built_in: *simulated
  - id: 3b
    says: On visual observations, it loses to the GPU.
    reported: an open question
    scenario: train-visual
    cell: several
    against: gpu
    at_least: 1.1x
    built_in: *simulated
  - id: "4"
    says: With visual observations, more players give allocation errors while half of the RAM is free.
    reported: errors at 10-15% load
    scenario: crowd
    cell: mlagents
    metric: fact:allocation errors
    equals: some
  - id: "5"
    says: Without graphics, a build with vector observations steps faster.
    reported: removes a bottleneck
    scenario: graphics
    cell: mlagents
    metric: phase:no graphics
    against_metric: phase:graphics
    at_most: 0.8x
  - id: 6a
    says: At time scale 100, the same seed and actions give other observations or rewards than at 1.
    reported: physics breaks
    scenario: time-scale
    cell: mlagents
    metric: fact:at scale 100
    equals: different
  - id: 6b
    says: They stay the same up to the trainer's default scale of 20 at least.
    reported: an open question
    scenario: time-scale
    cell: mlagents
    metric: fact:highest faithful scale
    at_least: 20

controls:
  - id: visual
    says: On the CPU, a sample costs the visual network far more to learn from than the vector one.
    scenario: updates
    cell: cpu
    metric: phase:visual
    against_metric: phase:vector
    at_least: 10x
  - id: plateau
    says: On the CPU, very large batches are little cheaper per sample than batches of 1,024.
    scenario: updates
    cell: cpu
    metric: phase:vector large
    against_metric: phase:vector
    at_least: 0.5x
  - id: vector-share
    says: Learning is the smaller part of training on vector observations.
    scenario: train-vector
    cell: cpu
    metric: fact:learning share
    at_most: 0.25
    built_in: *simulated
  - id: visual-share
    says: It is the larger part of training on visual ones.
    scenario: train-visual
    cell: cpu
    metric: fact:learning share
    at_least: 0.5
    built_in: *simulated
  - id: too-many
    says: Four environments for each core gain little over one for each.
    scenario: train-vector
    cell: too-many
    against: several
    at_least: 0.67x
    built_in: *simulated
  - id: replay
    says: At time scale 1, the build plays the same each time. Without that, 6a and 6b have no figure.
    scenario: time-scale
    cell: mlagents
    metric: fact:replay
    equals: same

explanation:
  - says: With vector observations most of the time goes to collecting steps, so faster updates can gain little.
    holding: [vector-share]
  - says: With a camera the updates take most of the time, and they are the part that a GPU can take over.
    holding: [visual, visual-share]
  - says: A call of a small network is mostly a fixed cost, which more agents or samples in the call share.
    holding: [agents, batch]
  - says: More environments help until the cores are busy.
    holding: [environments, too-many]
  - says: This build plays differently at a high time scale, so what is learned there may not hold at 1.
    holding: [6a, replay]

remedies:
  - id: environments
    says: One environment for each core, and at least two, in place of one (`--num-envs`).
    scenario: train-vector
    cell: several
    against: cpu
    at_most: 0.9x
    built_in: *simulated
  - id: agents
    says: With 16 agents in an environment in place of one (`--num-areas`), a decision costs the policy less.
    scenario: updates
    cell: cpu
    metric: phase:many agents
    against_metric: phase:one agent
    at_most: 0.25x
  - id: batch
    says: Batches of 1,024 in place of 64 make a sample cheaper. This changes what is learned.
    scenario: updates
    cell: cpu
    metric: phase:vector
    against_metric: phase:vector small
    at_most: 0.67x
  - id: camera
    says: A camera of 42 x 42 in place of 84 x 84 makes a sample cheaper. This changes what is learned.
    scenario: updates
    cell: cpu
    metric: phase:small camera
    against_metric: phase:visual
    at_most: 0.5x
  - id: time-scale
    says: Time scale 20 in place of 1 makes a step quicker (`--time-scale`).
    scenario: time-scale
    cell: mlagents
    metric: phase:scale 20
    against_metric: phase:scale 1
    at_most: 0.5x

# The thread gives no sizes. These are the trainer's default buffer and batch, and longer runs.
full:
  updates: {params: {large: 131072, visual: 1024, seconds: 5}, deadline: 30m}
  gpu-use: {params: {large: 262144, seconds: 30}}
  train-vector: {params: {buffer: 10240, cycles: 10}, deadline: 30m}
  train-visual: {params: {buffer: 10240, batch: 1024, cycles: 2}, deadline: 1h}
  graphics: {params: {steps: 5000}, deadline: 1h}
  time-scale: {params: {steps: 2000}, deadline: 2h}
  crowd: {params: {players: 32, steps: 1000}, deadline: 2h}
