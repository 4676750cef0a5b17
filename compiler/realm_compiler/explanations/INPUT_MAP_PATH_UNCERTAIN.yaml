about: An `input_map` reads a value that may be absent. The key would then be left out.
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
    post:
      description: Post it.
      execution: auto
      depends_on: [draft]
      handler: post
      input_map:
        title: draft.title
expected: |
  workflow.yaml:19:20: warning[INPUT_MAP_PATH_UNCERTAIN]: Step 'post': 'input_map' reads 'draft.title', which may be absent: its schema does not require 'title'
    19 |       title: draft.title
       |                    ^^^^^
       = help: Test it in 'when', add '| default(...)', or make the schema require it.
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
    post:
      description: Post it.
      execution: auto
      depends_on: [draft]
      handler: post
      input_map:
        title: draft.title
      when: draft.title != null
