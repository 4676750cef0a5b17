about: >-
  A template reads a param that a closed `params_schema` rules out, or `with` gives a param that
  the used workflow does not take.
failing: |
  id: notes
  name: Notes
  version: 1
  params_schema:
    type: object
    additionalProperties: false
    required: [topic]
    properties:
      topic: {type: string}
  steps:
    draft:
      description: Draft it.
      execution: agent
      prompt: Write about {{ params.topik }}.
expected: |
  workflow.yaml:14:35: error[UNKNOWN_PARAM]: Step 'draft': 'prompt' reads 'params.topik', but params_schema has no 'topik'
    14 |     prompt: Write about {{ params.topik }}.
       |                                   ^^^^^
       = help: Did you mean 'topic'?
sound: |
  id: notes
  name: Notes
  version: 1
  params_schema:
    type: object
    additionalProperties: false
    required: [topic]
    properties:
      topic: {type: string}
  steps:
    draft:
      description: Draft it.
      execution: agent
      prompt: Write about {{ params.topic }}.
