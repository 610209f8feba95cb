name: trueup
description: Lints Kubernetes manifests and checks their snapshots
inputs:
  args:
    description: The arguments of trueup, split at white space. With none, trueup is only put on the PATH.
    default: lint --format github
runs:
  using: composite
  steps:
    - id: download
      shell: bash
      env:
        REPOSITORY: ${{ github.server_url }}/${{ github.action_repository }}
      run: |
        bash "$GITHUB_ACTION_PATH/release/download" "$REPOSITORY" "$RUNNER_TEMP/trueup/bin"
        echo "$RUNNER_TEMP/trueup/bin" >> "$GITHUB_PATH"
        if [ ! -d "$RUNNER_TEMP/trueup/bin" ]; then
          echo "source=$(bash "$GITHUB_ACTION_PATH/release/source-hash")" >> "$GITHUB_OUTPUT"
        fi
    - id: cache
      if: steps.download.outputs.source
      uses: actions/cache@v4
      with:
        path: ${{ runner.temp }}/trueup
        key: trueup-${{ runner.os }}-${{ runner.arch }}-${{ steps.download.outputs.source }}
    - if: steps.download.outputs.source && steps.cache.outputs.cache-hit != 'true'
      shell: bash
      run: cargo install --locked --path "$GITHUB_ACTION_PATH" --root "$RUNNER_TEMP/trueup"
    - if: inputs.args
      shell: bash
      env:
        ARGS: ${{ inputs.args }}
      run: |
        set -f
        # shellcheck disable=SC2086
        trueup $ARGS
