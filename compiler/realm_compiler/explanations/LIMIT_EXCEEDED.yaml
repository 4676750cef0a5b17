about: The input is larger or deeper than Realm accepts. The message names the limit.
failing: |
  id: notes
  name: Notes
  version: 1
  x-deep: [[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]
  steps:
    draft:
      description: Draft it.
      execution: agent
expected: |
  workflow.yaml:4:108: error[LIMIT_EXCEEDED]: The file is nested deeper than the limit of 100 levels
    4 | …[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]…
      |                                                                                  ^
      = help: Flatten this value.
sound: |
  id: notes
  name: Notes
  version: 1
  x-deep: []
  steps:
    draft:
      description: Draft it.
      execution: agent
