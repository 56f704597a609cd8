name: envlag
description: Says whether a pull request makes a command slower, and names the commit or the package that does it
branding: {icon: clock, color: orange}

inputs:
  command:
    description: The command to time, such as `pytest -q tests/test_step.py`. Give this or `scenario`.
  scenario:
    description: The script or notebook to time.
  flags:
    description: More flags for `envlag compare` and `envlag why`, such as `--group dev --cpu-builds`.
  working-directory:
    description: Where the command runs. The other paths are relative to it.
    default: .
  env:
    description: By default each commit runs its own code in its own environment. Name another folder, a dependency file or a Dockerfile to compare only that.
    default: .
  base:
    description: The commit to compare with. By default, the one that the pull request would be merged into.
  budget:
    description: The time for the trials of the comparison, and again for those of the search.
    default: 10m
  margin:
    description: A gap smaller than this counts as the same.
    default: 10%
  why:
    description: Whether to look for the cause when it is slower.
    default: "true"
  fail-on:
    description: The verdicts that fail the job, as for `--fail-on`. With `never`, they only give a warning.
    default: slower,maybe_slower

outputs:
  verdict:
    description: slower, faster, same or inconclusive.
    value: ${{ steps.check.outputs.verdict }}
  ratio:
    description: The head's cost over the base's. Empty where nothing was measured.
    value: ${{ steps.check.outputs.ratio }}
  causes:
    description: The names of the causes, with commas between them.
    value: ${{ steps.check.outputs.causes }}
  results:
    description: A folder with only the reports, for `actions/upload-artifact`.
    value: ${{ steps.check.outputs.results }}

runs:
  using: composite
  steps:
    - id: python
      uses: actions/setup-python@v6
      with:
        python-version: "3.11 - 3.13"
        update-environment: false
    - name: Install envlag
      shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
      run: |
        "$PYTHON" -m venv "$RUNNER_TEMP/envlag"
        "$RUNNER_TEMP/envlag/bin/python" -m pip install --quiet --disable-pip-version-check "$GITHUB_ACTION_PATH"
    # One step writes all of the summary, since GitHub has lost and reordered those of a composite action.
    - id: check
      name: Compare the base with the head
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        INPUTS: ${{ toJSON(inputs) }}
      run: |
        "$RUNNER_TEMP/envlag/bin/python" "$GITHUB_ACTION_PATH/.ci/pull_request.py"
