# The accepted locks and the nights live on the branch envlag-state, so a shard may land on any runner.
# It runs only where the repository's variable ENVLAG_GPU_RUNNERS is `true`: without a runner, a job waits
# for a day and holds up the next. See docs/ci.md.
name: nightly

on:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:
    inputs:
      accept:
        description: Measure nothing, and accept the last night's locks
        type: boolean
        default: false
      only:
        description: "Accept only these cells: a name, a glob or AXIS=VALUE"
        type: string
        default: ""
      night:
        description: Accept only if the last night is this one, such as 2025-04-15
        type: string
        default: ""

permissions:
  contents: read

# One run at a time, so that each starts from the state that the last one left.
concurrency:
  group: nightly
  cancel-in-progress: false

env:
  MATRIX: .ci/gpu-nightly.yaml

defaults:
  run:
    shell: bash

jobs:
  measure:
    if: ${{ vars.ENVLAG_GPU_RUNNERS == 'true' && !inputs.accept }}
    runs-on: [self-hosted, linux, gpu]
    timeout-minutes: 300
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2]
    steps:
      - uses: actions/checkout@v6
      # With the runner's own Python, since setup-python has builds for only some systems.
      - name: Refuse a matrix that holds a secret
        run: |
          ./inv --version
          .venv/bin/python .ci/refuse_secrets.py "$MATRIX"
      - name: Fetch the state
        id: state
        run: .ci/state fetch "$RUNNER_TEMP/state"
      - name: Measure
        # Before the job's own limit, so that the cells that did finish are kept.
        timeout-minutes: 280
        env:
          SHARD: ${{ matrix.shard }}/${{ strategy.job-total }}
        run: >-
          exec ./inv nightly --matrix "$MATRIX" --state "$RUNNER_TEMP/state" --shard "$SHARD"
          --budget 2h --keep 1 --fail-on new --junit results/junit.xml
      - name: Collect what changed in the state
        id: changes
        if: ${{ always() && steps.state.outcome == 'success' }}
        run: .ci/state changes "$RUNNER_TEMP/state" "$RUNNER_TEMP/changes"
      - uses: actions/upload-artifact@v7
        if: ${{ always() && steps.changes.outcome == 'success' }}
        with:
          name: changes-${{ matrix.shard }}
          path: ${{ runner.temp }}/changes
          overwrite: true
          retention-days: 7
      - uses: actions/upload-artifact@v7
        if: ${{ always() }}
        with:
          name: results-${{ matrix.shard }}
          # Only reports. The other files hold variables and arguments in full.
          path: |
            results/**/*.html
            results/**/*.md
            results/**/*.xml
            results/**/*.csv
          overwrite: true
          retention-days: 30

  # The only job that may write. It installs none of the matrix's packages.
  record:
    needs: measure
    # A trial run from another branch leaves the state alone.
    if: >-
      always() && vars.ENVLAG_GPU_RUNNERS == 'true'
      && (github.event_name == 'schedule' || github.ref_name == github.event.repository.default_branch)
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - name: Fetch the state
        run: .ci/state fetch "$RUNNER_TEMP/state"
      - uses: actions/download-artifact@v8
        if: ${{ !inputs.accept }}
        with:
          pattern: changes-*
          path: ${{ runner.temp }}/changes
      - name: Add the shards' changes
        if: ${{ !inputs.accept }}
        run: .ci/state apply "$RUNNER_TEMP/state" "$RUNNER_TEMP/changes"
      - name: Accept
        if: ${{ inputs.accept }}
        env:
          ONLY: ${{ inputs.only }}
          NIGHT: ${{ inputs.night }}
        # Cells that can be accepted are, even where another is refused and fails the step.
        run: >-
          ./inv nightly --matrix "$MATRIX" --state "$RUNNER_TEMP/state" --accept
          ${ONLY:+--only "$ONLY"} ${NIGHT:+--as-of "$NIGHT"}
      - name: Store the state
        if: ${{ always() }}
        env:
          WHAT: ${{ inputs.accept && 'Accept locks' || 'Record a night' }}
        run: .ci/state push "$RUNNER_TEMP/state" "$WHAT ($GITHUB_ACTOR, run $GITHUB_RUN_ID)"
      - name: Draw the history
        run: ./inv history --matrix "$MATRIX" --state "$RUNNER_TEMP/state" --out results/history.html
      - uses: actions/upload-artifact@v7
        with:
          name: history
          path: results/history.html
          overwrite: true
