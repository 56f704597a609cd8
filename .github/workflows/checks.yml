name: checks

on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read

concurrency:
  group: checks-${{ github.ref }}
  cancel-in-progress: true

jobs:
  checks:
    # Never a self-hosted runner: a pull request may be a stranger's code.
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - name: Make room for images, and allow the network namespaces that tests start Ray in
        run: |
          sudo rm -rf /usr/local/lib/android /usr/share/dotnet
          sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - name: Lint and test
        run: .ci/run
