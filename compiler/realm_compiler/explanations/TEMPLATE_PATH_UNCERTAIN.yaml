about: >-
  A template reads a value that may be absent. A closed schema does not require it, or its step
  may not complete.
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
        properties:
          title: {type: string}
    review:
      description: Review it.
      execution: agent
      depends_on: [draft]
      prompt: "Review {{ draft.title }}."
expected: |
  workflow.yaml:17:30: warning[TEMPLATE_PATH_UNCERTAIN]: Step 'review': 'prompt' reads 'draft.title', which may be absent: its schema does not require 'title'
    17 |     prompt: "Review {{ draft.title }}."
       |                              ^^^^^
       = help: Add '| default: ...', or put it inside '{% if draft.title %}'.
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
        properties:
          title: {type: string}
    review:
      description: Review it.
      execution: agent
      depends_on: [draft]
      prompt: "Review {{ draft.title | default: 'it' }}."
