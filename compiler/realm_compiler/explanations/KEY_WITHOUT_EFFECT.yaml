about: >-
  A key would do nothing where it stands. Its kind of step does not use it, it has no value, or it
  needs another key beside it.
failing: |
  id: notes
  name: Notes
  version: 1
  steps:
    post:
      description: Post it.
      execution: agent
      handler: post
expected: |
  workflow.yaml:8:5: error[KEY_WITHOUT_EFFECT]: Step 'post': 'handler' has no effect on agent steps
    8 |     handler: post
      |     ^^^^^^^
      = help: Write 'execution: auto', or remove 'handler'.
sound: |
  id: notes
  name: Notes
  version: 1
  steps:
    post:
      description: Post it.
      execution: auto
      handler: post
