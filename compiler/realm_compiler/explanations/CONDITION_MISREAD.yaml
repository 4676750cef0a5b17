about: >-
  A condition is valid, but does not mean what it seems to. An unquoted word such as True or None
  is text, curly quotes are part of the text, and `.length` is a key like any other.
failing: |
  id: notes
  name: Notes
  version: 1
  steps:
    post:
      description: Post it.
      execution: auto
      when: run.params.ready == True
expected: |
  workflow.yaml:8:31: error[CONDITION_MISREAD]: Step 'post': in 'when', True is read as text
    8 |     when: run.params.ready == True
      |                               ^^^^
      = help: Write true. If the text is meant, write 'True'.
sound: |
  id: notes
  name: Notes
  version: 1
  steps:
    post:
      description: Post it.
      execution: auto
      when: run.params.ready == true
