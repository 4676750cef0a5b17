about: A key is accepted but does nothing where it stands.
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
  workflow.yaml:8:5: warning[KEY_WITHOUT_EFFECT]: Step 'post': 'handler' has no effect on agent steps
    8 |     handler: post
      |     ^^^^^^^
      = help: Remove it: only auto and finalizer steps use 'handler'.
sound: |
  id: notes
  name: Notes
  version: 1
  steps:
    post:
      description: Post it.
      execution: auto
      handler: post
