format: 1
source: Ray forum, "Suprisingly low GPU usage rate in RlLib"
start_together: true

x-built-in: &episodes The poster's environment is unknown, and ours ends episodes at random under a rising ceiling.

claims:
  - id: "1"
    says: Iterations get longer.
    reported: 4.6x (5 to 23 minutes)
    scenario: dqn-episodes
    cell: default
    metric: seconds:late
    against_metric: seconds:early
    at_least: 2x
    built_in: *episodes
  - id: "2"
    says: CPU use falls in the later iterations.
    reported: to 34-40%
    scenario: dqn-episodes
    cell: default
    metric: fact:late cores
    against_metric: fact:early cores
    at_most: 0.8x
    built_in: *episodes
  - id: 3a
    says: The GPU is nearly idle.
    reported: about 1%
    scenario: dqn-episodes
    cell: gpu
    metric: gpu
    at_most: 5%
    built_in: *episodes
  - id: 3b
    says: The GPU's peaks are the policy updates.
    reported: brief peaks
    scenario: dqn-apart
    cell: gpu
    metric: gpu:updates
    against_metric: gpu:sampling
    at_least: 2x
    built_in: One update is too brief for the driver to show, so updates and sampling each run alone for 5 seconds.
  - id: 4a
    says: PPO with a small network and small batches leaves a GPU idle.
    reported: idle
    scenario: ppo-small
    cell: gpu
    metric: gpu
    at_most: 20%
  - id: 4b
    says: Even with large batches and layers, it is idle for most of an iteration.
    reported: busy only while learning
    scenario: ppo-large
    cell: gpu
    metric: gpu
    at_most: 50%
  - id: "5"
    says: More SGD passes lengthen a PPO iteration (30 against 1).
    reported: longer
    scenario: ppo-small
    cell: 30-passes
    against: default
    at_least: 1.1x

controls:
  - id: steps
    says: A late iteration holds more steps than an early one.
    scenario: dqn-episodes
    cell: default
    metric: work:late
    against_metric: work:early
    at_least: 2x
    built_in: *episodes
  - id: pace
    says: A late step takes no longer than an early one, within half.
    scenario: dqn-episodes
    cell: default
    metric: phase:late
    against_metric: phase:early
    at_most: 1.5x
  - id: sampling
    says: Sampling, and not learning, takes nearly all of a late iteration.
    scenario: dqn-episodes
    cell: default
    metric: fact:sampling share
    at_least: 0.9
    built_in: *episodes

explanation:
  - says: >-
      The iterations grow because they hold more steps, and not because the machine slows down:
      with `complete_episodes`, an iteration waits for a whole episode from every worker.
    holding: ["1", steps, pace]
  - says: Workers whose episodes end early wait for the longest one, so CPU use falls.
    holding: ["2", steps]
  - says: One small update follows each round of episodes, so the learner's GPU would have almost nothing to do.
    holding: [sampling]

remedies:
  - id: truncate
    says: With `batch_mode="truncate_episodes"` and `rollout_fragment_length=50`, iterations keep their length, within half.
    scenario: dqn-episodes
    cell: truncated
    metric: seconds:late
    against_metric: seconds:early
    at_most: 1.5x

full:
  dqn-episodes: {params: {workers: 3, iterations: 48, growth: 0.15}, deadline: 2h}
  ppo-small: {params: {batch: 4000}}
  ppo-large: {params: {batch: 256000, minibatch: 32000, width: 4096}, deadline: 4h}
