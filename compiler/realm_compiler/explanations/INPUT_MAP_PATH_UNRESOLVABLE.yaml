about: >-
  An `input_map` reads a path that cannot exist. Text there is an expression, so a fixed text needs
  `$literal`.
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
        required: [title]
        properties:
          title: {type: string}
    post:
      description: Post it.
      execution: auto
      depends_on: [draft]
      handler: post
      input_map:
        title: draft.titel
expected: |
  workflow.yaml:20:20: error[INPUT_MAP_PATH_UNRESOLVABLE]: Step 'post': 'input_map' reads 'draft.titel', but 'draft' has no 'titel'
    20 |       title: draft.titel
       |                    ^^^^^
       = help: Did you mean 'title'?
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
        required: [title]
        properties:
          title: {type: string}
    post:
      description: Post it.
      execution: auto
      depends_on: [draft]
      handler: post
      input_map:
        title: draft.title
