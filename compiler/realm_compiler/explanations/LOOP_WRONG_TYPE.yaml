about: A template loops over a value that is neither a list nor a map.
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
        required: [tags]
        properties:
          tags: {type: string}
    review:
      description: Review it.
      execution: agent
      depends_on: [draft]
      prompt: Check {% for tag in draft.tags %}{{ tag }} {% endfor %}
expected: |
  workflow.yaml:18:33: error[LOOP_WRONG_TYPE]: Step 'review': 'prompt' loops over text
    18 |     prompt: Check {% for tag in draft.tags %}{{ tag }} {% endfor %}
       |                                 ^^^^^^^^^^
       = help: Loop over a list, or over a map with 'for key, value in map.items()'.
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
        required: [tags]
        properties:
          tags: {type: array}
    review:
      description: Review it.
      execution: agent
      depends_on: [draft]
      prompt: Check {% for tag in draft.tags %}{{ tag }} {% endfor %}
