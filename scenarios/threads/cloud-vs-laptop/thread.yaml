format: 1
source: Ray forum, "Magnitude slower performance on GCP Cluster vs. macbook pro"
start_together: true

x-built-in: &size The poster's environment is unknown, and ours does a 320 x 320 matrix product in each step.

claims:
  - id: 1a
    says: numpy without a BLAS slows RLlib, where the environment does linear algebra.
    reported: about 5x
    scenario: ppo-linalg
    cell: none
    against: pip
    at_least: 2.5x  # no upper end, since the matrix's size sets the ratio
    built_in: *size
  - id: 1b
    says: numpy without a BLAS slows RLlib itself, on CartPole.
    reported: about 5x
    scenario: ppo-cartpole
    cell: none
    against: pip
    at_least: 2.5x
    at_most: 10x
  - id: 2a
    says: The time goes to the rollout workers.
    reported: workers at full load
    scenario: ppo-linalg
    cell: none
    metric: fact:sampling share
    at_least: 0.8
    built_in: *size
  - id: 2b
    says: A GPU does not help.
    reported: no gain
    scenario: ppo-linalg
    cell: none-with-gpu
    against: none
    at_least: 0.8x
    built_in: *size
  - id: 3a
    says: pip's numpy has no BLAS.
    reported: none
    scenario: show-config
    cell: pip
    metric: blas
    equals: none
  - id: 3b
    says: conda's numpy has a BLAS.
    reported: it has one
    scenario: show-config
    cell: openblas
    metric: blas
    not_equals: none
  - id: 4a
    says: "`np.show_config()` tells a numpy without a BLAS from one with."
    reported: it tells
    scenario: show-config
    cell: none
    against: pip
    metric: fact:show_config
    differs: true
  - id: 4b
    says: "`np.show_config()` tells conda's reference BLAS from its OpenBLAS."
    reported: it tells
    scenario: show-config
    cell: netlib
    against: openblas
    metric: fact:show_config
    differs: true
  - id: "5"
    says: Reinstalling numpy with pip ends the slowness. (The reposted compilers and Boost headers are left out.)
    reported: it works
    scenario: ppo-linalg
    cell: pip
    against: none
    at_most: 0.5x
    built_in: *size

controls:
  - id: products
    says: Without a BLAS, matrix products are slower.
    scenario: numpy-kernels
    cell: none
    against: pip
    metric: phase:products
    at_least: 2x
  - id: netlib
    says: With conda's reference BLAS they are slower too.
    scenario: numpy-kernels
    cell: netlib
    against: openblas
    metric: phase:products
    at_least: 2x
  - id: system
    says: With Debian's own numpy they are slower too, until OpenBLAS is installed.
    scenario: system-numpy
    cell: debian
    against: debian-openblas
    at_least: 2x

explanation:
  - says: >-
      A missing BLAS can slow training this much, but through the environment's own linear algebra.
      RLlib itself shows no gap of that size.
    holding: [1a, products]
    refuted: [1b]
  - says: The loss is in sampling, which runs on the workers' CPUs whatever the learner uses.
    holding: [1a, 2a]
  - says: >-
      pip's wheel brings its own OpenBLAS, so a numpy without a BLAS was compiled from source.
      Reinstalling works when it fetches the wheel, which takes no compiler and no Boost.
    holding: ["5"]
    refuted: [3a]
  - says: >-
      `np.show_config()` shows a missing BLAS, but not a slow one from conda.
      `envlag doctor` names the library that numpy really calls.
    holding: [4a, netlib]
    refuted: [4b]
  - says: >-
      A cloud image needs no compiled numpy to be this slow. Debian's numpy calls the system's BLAS, which is the
      reference one unless `libopenblas0-pthread` is installed.
    holding: [system]

remedies:
  - id: wheel
    says: "`pip install --force-reinstall --only-binary numpy numpy` at least halves the time."
    scenario: ppo-linalg
    cell: pip
    against: none
    at_most: 0.5x
    built_in: *size
  - id: conda
    says: '`conda install numpy "libblas=*=*openblas"` at least halves the time.'
    scenario: ppo-linalg
    cell: openblas
    against: none
    at_most: 0.5x
    built_in: *size
  - id: apt
    says: With Debian's numpy, `sudo apt install libopenblas0-pthread` at least halves the time of matrix products.
    scenario: system-numpy
    cell: debian-openblas
    against: debian
    at_most: 0.5x

# The poster gives no sizes, so these are RLlib's defaults.
full:
  ppo-linalg: {params: {batch: 4000, iterations: 3}, deadline: 1h}
  ppo-cartpole: {params: {batch: 4000, minibatch: 128, passes: 30, width: 256, iterations: 3}}
