name: platforms

on:
  pull_request:
    paths: [.github/workflows/platforms.yml]
  schedule:
    - cron: "23 4 * * 1"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  quick:
    name: ${{ matrix.name }}
    strategy:
      fail-fast: false
      matrix:
        include:
          - {name: macOS, runner: macos-15, python: "3.13", runtime: local}
          - {name: Linux on Arm, runner: ubuntu-24.04-arm, python: "3.11", runtime: docker}
          - {name: newest Docker, runner: ubuntu-24.04, python: "3.15", runtime: docker, engine: latest}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ matrix.python }}
      - if: matrix.engine
        uses: docker/setup-docker-action@v5
        with:
          version: ${{ matrix.engine }}
          set-host: true
      - name: Allow the namespaces of local trials
        if: runner.os == 'Linux'
        run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      # This matrix starts no Ray, which macOS could not keep off the network.
      - name: Run
        env:
          RUNTIME: ${{ matrix.runtime }}
        run: ./inv run --matrix blas --runtime "$RUNTIME"
      - name: Test
        if: ${{ !cancelled() }}
        run: ./inv test --fast
