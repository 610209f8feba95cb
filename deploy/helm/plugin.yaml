apiVersion: v1
type: postrenderer/v1
name: trueup
version: 0.1.0
runtime: subprocess
runtimeConfig:
  platformCommand:
    # The output goes to the cluster and never to Git, so static Secrets can pass.
    - command: trueup
      args: [post-render, --render-sensitive]
