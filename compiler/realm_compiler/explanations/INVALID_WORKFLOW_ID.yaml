about: The `id` is not safe as a file name. A registered workflow is stored under it.
failing: |
  id: team/notes
  name: Notes
  version: 1
  steps:
    draft:
      description: Draft it.
      execution: agent
expected: |
  workflow.yaml:1:5: error[INVALID_WORKFLOW_ID]: The id 'team/notes' is not safe as a file name
    1 | id: team/notes
      |     ^^^^^^^^^^
      = help: Use letters, digits, '-' and '_', up to 200 bytes.
sound: |
  id: team-notes
  name: Notes
  version: 1
  steps:
    draft:
      description: Draft it.
      execution: agent
