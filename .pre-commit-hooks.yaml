- id: trueup-lint
  name: trueup lint
  description: Lints the releases in trueup.yaml
  entry: trueup lint
  language: rust
  pass_filenames: false
  always_run: true
- id: trueup-snapshot
  name: trueup snapshot --check
  description: Checks that the snapshots are current
  entry: trueup snapshot --check
  language: rust
  pass_filenames: false
  always_run: true
