about: >-
  A template stands where its value would be run: as a program's name, in a shell's script, or in
  the code given to an interpreter such as `python -c`.
failing: |
  id: notes
  name: Notes
  version: 1
  steps:
    count:
      description: Count the lines.
      execution: auto
      command: [sh, -c, 'cat {{ params.file }} | wc -l']
expected: |
  workflow.yaml:8:23: error[TEMPLATE_IN_PROGRAM]: Step 'count': a template in a shell's script would let its value run as code
    8 |     command: [sh, -c, 'cat {{ params.file }} | wc -l']
      |                       ^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^
      = help: Pass the value as an argument after the script, or in 'env', and read it there.
sound: |
  id: notes
  name: Notes
  version: 1
  steps:
    count:
      description: Count the lines.
      execution: auto
      command: [sh, -c, 'cat -- "$1" | wc -l', sh, '{{ params.file }}']
