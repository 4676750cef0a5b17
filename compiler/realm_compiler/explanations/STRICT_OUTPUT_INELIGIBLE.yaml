about: >-
  A step asks for strict output with a schema that providers cannot enforce. `realm validate
  --explain` gives each provider's verdict.
failing: |
  id: notes
  name: Notes
  version: 1
  steps:
    draft:
      description: Draft it.
      execution: agent
      structured_output: strict
      output_schema:
        type: object
        required: [title]
        properties:
          title: {type: string}
expected: |
  workflow.yaml:9:5: error[STRICT_OUTPUT_INELIGIBLE]: Step 'draft': 'structured_output: strict' is not eligible for this step's schema — add 'additionalProperties: false' to the object at its root
    9 |     output_schema:
      |     ^^^^^^^^^^^^^
      = help: Change the schema, or remove 'structured_output'. Answers are checked anyway.
sound: |
  id: notes
  name: Notes
  version: 1
  steps:
    draft:
      description: Draft it.
      execution: agent
      structured_output: strict
      output_schema:
        type: object
        additionalProperties: false
        required: [title]
        properties:
          title: {type: string}
