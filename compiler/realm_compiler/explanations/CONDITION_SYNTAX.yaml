about: A condition cannot be parsed.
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
      depends_on: [draft]
      when: draft.ready = true
expected: |
  workflow.yaml:12:23: error[CONDITION_SYNTAX]: Step 'review': 'when' is not a valid condition — unexpected '='
    12 |     when: draft.ready = true
       |                       ^
       = help: Compare with '==' or '!='.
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
      when: draft.ready == true
