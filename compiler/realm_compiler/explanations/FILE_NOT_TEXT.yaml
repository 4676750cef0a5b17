about: >-
  The file holds bytes or control characters that are not text. Here `\u0007` stands for the
  bell character itself.
failing: "id: notes\nname: Notes\nversion: 1\nsteps:\n  draft:\n    description: Draft\ait.\n\
  \    execution: agent\n"
expected: |
  workflow.yaml:6:23: error[FILE_NOT_TEXT]: The file holds the character U+0007, which YAML does not allow
    6 |     description: Draft\u0007it.
      |                       ^^^^^^
      = help: Remove it, or write it as an escape inside double quotes.
sound: |
  id: notes
  name: Notes
  version: 1
  steps:
    draft:
      description: Draft it.
      execution: agent
