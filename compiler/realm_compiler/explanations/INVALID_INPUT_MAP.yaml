about: An `input_map` value is not a path, a map or a `$literal`.
failing: |
  id: notes
  name: Notes
  version: 1
  steps:
    post:
      description: Post it.
      execution: auto
      handler: post
      input_map:
        copies: 2
expected: |
  workflow.yaml:10:15: error[INVALID_INPUT_MAP]: Step 'post': in 'input_map', a value must be a path or a map, but found the number 2
    10 |       copies: 2
       |               ^
       = help: Write a fixed value as {$literal: ...}.
sound: |
  id: notes
  name: Notes
  version: 1
  steps:
    post:
      description: Post it.
      execution: auto
      handler: post
      input_map:
        copies: {$literal: 2}
