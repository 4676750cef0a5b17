about: A value is of the wrong type for its key.
failing: |
  id: notes
  name: Notes
  version: 1
  steps:
    draft:
      description: Draft it.
      execution: agent
    review:
      description: Review it.
      execution: agent
      depends_on: draft
expected: |
  workflow.yaml:11:17: error[WRONG_TYPE]: Step 'review': 'depends_on' must be a list, but found the text "draft"
    11 |     depends_on: draft
       |                 ^^^^^
       = help: Put it in square brackets, or on its own line after '- '.
sound: |
  id: notes
  name: Notes
  version: 1
  steps:
    draft:
      description: Draft it.
      execution: agent
    review:
      description: Review it.
      execution: agent
      depends_on: [draft]
