name: trueup
description: Lints Kubernetes manifests and checks their snapshots
inputs:
  args:
    description: The arguments of trueup, split at white space
    default: lint --format github
runs:
  using: composite
  steps:
    - id: source
      shell: bash
      run: |
        cd "$GITHUB_ACTION_PATH"
        echo "hash=$(find Cargo.lock build.rs src -type f | LC_ALL=C sort | xargs cat | git hash-object --stdin)" >> "$GITHUB_OUTPUT"
    - id: cache
      uses: actions/cache@v4
      with:
        path: ${{ runner.temp }}/trueup
        key: trueup-${{ runner.os }}-${{ runner.arch }}-${{ steps.source.outputs.hash }}
    - if: steps.cache.outputs.cache-hit != 'true'
      shell: bash
      run: cd "$GITHUB_ACTION_PATH" && cargo install --locked --path . --root "$RUNNER_TEMP/trueup"
    - shell: bash
      env:
        ARGS: ${{ inputs.args }}
      run: |
        set -f
        "$RUNNER_TEMP/trueup/bin/trueup" $ARGS
