- id: playbind-verify
  name: playbind verify
  description: Judge the staged changes by the checks of the project's rules.
  entry: playbind verify --staged
  language: python
  pass_filenames: false
  always_run: true # a commit that only deletes files can break a rule too
  stages: [pre-commit]
  minimum_pre_commit_version: 3.2.0
