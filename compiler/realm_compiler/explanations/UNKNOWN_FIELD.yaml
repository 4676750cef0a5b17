about: >-
  A template reads a field that a closed schema rules out, or an undeclared context file.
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
        required: [title]
        properties:
          title: {type: string}
    review:
      description: Review it.
      execution: agent
      depends_on: [draft]
      prompt: Review {{ draft.titel }}.
expected: |
  workflow.yaml:18:29: error[UNKNOWN_FIELD]: Step 'review': 'prompt' reads 'draft.titel', but 'draft' has no 'titel'
    18 |     prompt: Review {{ draft.titel }}.
       |                             ^^^^^
       = help: Did you mean 'title'?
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
        required: [title]
        properties:
          title: {type: string}
    review:
      description: Review it.
      execution: agent
      depends_on: [draft]
      prompt: Review {{ draft.title }}.
