about: >-
  A schema block is not a valid JSON Schema. A misspelt keyword or format counts. So does any
  other unknown keyword, unless it starts with `x-` or the schema has `$schema`.
failing: |
  id: notes
  name: Notes
  version: 1
  steps:
    draft:
      description: Draft it.
      execution: agent
      output_schema: {type: object, requierd: [title]}
expected: |
  workflow.yaml:8:35: error[INVALID_SCHEMA]: Step 'draft': 'output_schema' is not a valid JSON Schema — unknown keyword 'requierd'
    8 |     output_schema: {type: object, requierd: [title]}
      |                                   ^^^^^^^^
      = help: Did you mean 'required'?
sound: |
  id: notes
  name: Notes
  version: 1
  steps:
    draft:
      description: Draft it.
      execution: agent
      output_schema: {type: object, required: [title]}
