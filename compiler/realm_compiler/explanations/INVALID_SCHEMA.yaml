about: >-
  A schema block is not a valid JSON Schema, or would not check what it says. An unknown keyword
  or format counts, as do a keyword for another `type` and a default that does not fit. A keyword
  that starts with `x-` is a note.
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
