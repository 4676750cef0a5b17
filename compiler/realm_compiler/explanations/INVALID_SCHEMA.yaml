about: >-
  A schema block is not a valid JSON Schema. Unknown keywords count, unless they start with
  `x-`.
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
