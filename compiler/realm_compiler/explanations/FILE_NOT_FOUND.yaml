about: >-
  A workflow, profile or context file does not exist. Paths in a workflow are relative to its
  file.
failing: |
  id: notes
  name: Notes
  version: 1
  workflow_context:
    style:
      source: {path: docs/styl.md}
  steps:
    draft:
      description: Draft it.
      execution: agent
expected: |
  workflow.yaml:6:20: error[FILE_NOT_FOUND]: The context file 'docs/styl.md' does not exist
    6 |     source: {path: docs/styl.md}
      |                    ^^^^^^^^^^^^
      = help: Did you mean 'style.md'?
sound: |
  id: notes
  name: Notes
  version: 1
  workflow_context:
    style:
      source: {path: docs/style.md}
  steps:
    draft:
      description: Draft it.
      execution: agent
files:
  docs/style.md: |
    Write short sentences.
