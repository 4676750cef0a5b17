about: >-
  A `gate` is asked once its step has run, and this step may act. `confirm` asks first.
failing: |
  id: notes
  name: Notes
  version: 1
  steps:
    post:
      description: Post it.
      execution: auto
      handler: post
      gate: Post it?
expected: |
  workflow.yaml:9:5: error[GATE_AFTER_EFFECT]: Step 'post': its handler runs before its gate is asked
    9 |     gate: Post it?
      |     ^^^^
      = help: To ask first, write 'confirm' in place of 'gate'. To review what was done, write 'after: true' under 'gate'.
sound: |
  id: notes
  name: Notes
  version: 1
  steps:
    post:
      description: Post it.
      execution: auto
      handler: post
      confirm: Post it?
