about: >-
  A value in `input_map`, or in a map like it, has a form that is not allowed. Text is an
  expression, text with `{{ }}` is a template, and numbers, booleans, null and lists stand for
  themselves. A key that starts with `$` is `$literal`, `$first` or `$template`, and stands alone.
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
        channel: {$litral: news}
expected: |
  workflow.yaml:10:17: error[INVALID_INPUT_MAP]: Step 'post': in 'input_map', '$litral' is not allowed here
    10 |       channel: {$litral: news}
       |                 ^^^^^^^
       = help: Did you mean '$literal'?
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
        channel: {$literal: news}
