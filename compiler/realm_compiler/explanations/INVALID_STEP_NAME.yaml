about: A step's name is reserved, or holds more than letters, digits, `_` and `-`.
failing: |
  id: notes
  name: Notes
  version: 1
  steps:
    first draft:
      description: Draft it.
      execution: agent
expected: |
  workflow.yaml:5:3: error[INVALID_STEP_NAME]: Step 'first draft': its name may hold only letters, digits, '_' and '-'
    5 |   first draft:
      |   ^^^^^^^^^^^
      = help: Rename the step.
sound: |
  id: notes
  name: Notes
  version: 1
  steps:
    first_draft:
      description: Draft it.
      execution: agent
