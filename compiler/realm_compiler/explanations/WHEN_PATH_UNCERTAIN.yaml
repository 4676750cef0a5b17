about: >-
  A condition compares a value that may be absent. If it is, `!=` holds and `==` does not,
  and `<` or `>` fails the step.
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
      when: draft.title != 'Untitled'
expected: |
  workflow.yaml:17:17: warning[WHEN_PATH_UNCERTAIN]: Step 'review': 'when' reads 'draft.title', which may be absent: its schema does not require 'title'
    17 |     when: draft.title != 'Untitled'
       |                 ^^^^^
       = help: Test it first, with 'draft.title != null'.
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
      when: draft.title == null or draft.title != 'Untitled'
