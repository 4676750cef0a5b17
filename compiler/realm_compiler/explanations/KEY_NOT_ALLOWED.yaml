about: >-
  A known key is refused where it stands. Most often it belongs to another kind of step.
failing: |
  id: notes
  name: Notes
  version: 1
  steps:
    draft:
      description: Draft it.
      execution: agent
      timeout_seconds: 60
expected: |
  workflow.yaml:8:5: error[KEY_NOT_ALLOWED]: Step 'draft': 'timeout_seconds' is not allowed on agent steps
    8 |     timeout_seconds: 60
      |     ^^^^^^^^^^^^^^^
      = help: Remove it: only auto and finalizer steps use 'timeout_seconds'.
sound: |
  id: notes
  name: Notes
  version: 1
  steps:
    draft:
      description: Draft it.
      execution: agent
      llm_timeout_seconds: 60
