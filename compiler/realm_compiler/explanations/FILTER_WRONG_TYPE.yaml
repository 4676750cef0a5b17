about: A filter is given a type that it does not take.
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
      prompt: Review {{ draft.words | upper }} words.
expected: |
  workflow.yaml:18:37: error[FILTER_WRONG_TYPE]: Step 'review': in 'prompt', the filter 'upper' takes text, but is given a number
    18 |     prompt: Review {{ draft.words | upper }} words.
       |                                     ^^^^^
       = help: Use a filter for that type.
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
      prompt: Review {{ draft.words | number_format }} words.
