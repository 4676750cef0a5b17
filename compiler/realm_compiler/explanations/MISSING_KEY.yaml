about: A required key is absent. Some keys are required only beside another.
failing: |
  id: notes
  version: 1
  steps:
    draft:
      description: Draft it.
      execution: agent
expected: |
  workflow.yaml:1:1: error[MISSING_KEY]: Missing required key 'name'
    1 | id: notes
      | ^^^^^^^^^
      = help: Add 'name'. The title that people see.
sound: |
  id: notes
  name: Notes
  version: 1
  steps:
    draft:
      description: Draft it.
      execution: agent
