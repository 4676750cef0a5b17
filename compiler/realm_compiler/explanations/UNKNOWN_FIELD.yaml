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
      prompt: Review {{ context.resources.draft.titel }}.
expected: |
  workflow.yaml:18:47: error[UNKNOWN_FIELD]: Step 'review': 'prompt' reads 'context.resources.draft.titel', but 'context.resources.draft' has no 'titel'
    18 |     prompt: Review {{ context.resources.draft.titel }}.
       |                                               ^^^^^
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
      prompt: Review {{ context.resources.draft.title }}.
