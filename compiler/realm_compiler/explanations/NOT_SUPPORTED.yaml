about: The key belongs to a feature that Realm does not have.
failing: |
  id: notes
  name: Notes
  version: 1
  steps:
    draft:
      description: Draft it.
      execution: agent
      on_model_failure: fail
expected: |
  workflow.yaml:8:5: error[NOT_SUPPORTED]: Step 'draft': 'on_model_failure' is not supported
    8 |     on_model_failure: fail
      |     ^^^^^^^^^^^^^^^^
      = help: Remove it.
sound: |
  id: notes
  name: Notes
  version: 1
  steps:
    draft:
      description: Draft it.
      execution: agent
