about: A `!=` or `not in` names a value that the schema rules out anyway, or two of them are joined by `or`.
failing: |
  id: notes
  name: Notes
  version: 1
  steps:
    draft:
      description: Draft it.
      execution: agent
      output_schema:
        type: object
        additionalProperties: false
        required: [state]
        properties:
          state: {enum: [rough, final]}
    review:
      description: Review it.
      execution: agent
      depends_on: [draft]
      when: draft.state != 'finel'
expected: |
  workflow.yaml:18:26: error[COMPARISON_ALWAYS_HOLDS]: Step 'review': a comparison in 'when' always holds: the value is one of "rough", "final", never "finel"
    18 |     when: draft.state != 'finel'
       |                          ^^^^^^^
       = help: Did you mean 'final'?
sound: |
  id: notes
  name: Notes
  version: 1
  steps:
    draft:
      description: Draft it.
      execution: agent
      output_schema:
        type: object
        additionalProperties: false
        required: [state]
        properties:
          state: {enum: [rough, final]}
    review:
      description: Review it.
      execution: agent
      depends_on: [draft]
      when: draft.state != 'final'
