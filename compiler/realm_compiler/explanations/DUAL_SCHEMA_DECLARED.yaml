about: >-
  An agent step has both `input_schema` and `output_schema`. Both check its answer, so one is
  enough.
failing: |
  id: notes
  name: Notes
  version: 1
  steps:
    draft:
      description: Draft it.
      execution: agent
      output_schema: {type: object}
      input_schema: {type: object}
expected: |
  workflow.yaml:8:5: warning[DUAL_SCHEMA_DECLARED]: Step 'draft': 'input_schema' and 'output_schema' both check the same answer
    8 |     output_schema: {type: object}
      |     ^^^^^^^^^^^^^
      = help: Keep one.
sound: |
  id: notes
  name: Notes
  version: 1
  steps:
    draft:
      description: Draft it.
      execution: agent
      output_schema: {type: object}
