about: >-
  A comparison is false for every value that the schema allows. Text, numbers and booleans never
  equal one another.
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
        required: [words]
        properties:
          words: {type: integer}
    review:
      description: Review it.
      execution: agent
      depends_on: [draft]
      when: draft.words == '100'
expected: |
  workflow.yaml:18:26: error[COMPARISON_NEVER_HOLDS]: Step 'review': a comparison in 'when' can never hold: the value is a number, and "100" is text
    18 |     when: draft.words == '100'
       |                          ^^^^^
       = help: Remove the quotes, or correct the value.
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
        required: [words]
        properties:
          words: {type: integer}
    review:
      description: Review it.
      execution: agent
      depends_on: [draft]
      when: draft.words == 100
