about: >-
  A condition reads a path that cannot exist. The step is unknown or no ancestor, or a closed
  schema rules the field out.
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
      when: draft.word > 100
expected: |
  workflow.yaml:18:17: error[WHEN_PATH_UNRESOLVABLE]: Step 'review': 'when' reads 'draft.word', but 'draft' has no 'word'
    18 |     when: draft.word > 100
       |                 ^^^^
       = help: Did you mean 'words'?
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
      when: draft.words > 100
