about: >-
  A condition is valid, but does not mean what it seems to. An unquoted word on the right is text,
  so it needs quotes if it could be a name too, such as an earlier step or `item`. So does a
  constant, such as None, that an enum lists as text. Curly quotes are part of the text, and
  `.length` is a key like any other.
failing: |
  id: notes
  name: Notes
  version: 1
  steps:
    post:
      description: Post it.
      execution: auto
      when: params.tags.length > 0
expected: |
  workflow.yaml:8:23: error[CONDITION_MISREAD]: Step 'post': in 'when', '.length' looks up a key of that name, and counts nothing
    8 |     when: params.tags.length > 0
      |                       ^^^^^^
      = help: Write len(run.params.tags). If it is a field, declare it in the schema.
sound: |
  id: notes
  name: Notes
  version: 1
  steps:
    post:
      description: Post it.
      execution: auto
      when: len(params.tags) > 0
