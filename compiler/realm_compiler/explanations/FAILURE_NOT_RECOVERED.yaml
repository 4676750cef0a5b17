about: >-
  A step runs only after a failure, and passes it on, so a step that waits for it to succeed never
  runs. The run then fails.
failing: |
  id: notes
  name: Notes
  version: 1
  steps:
    fetch:
      description: Fetch the notes.
      execution: auto
      handler: fetch
    cached:
      description: Take the last copy instead.
      execution: auto
      handler: cached
      depends_on: [fetch]
      trigger_rule: one_failed
    post:
      description: Post it.
      execution: auto
      handler: post
      depends_on: [cached]
expected: |
  workflow.yaml:14:5: warning[FAILURE_NOT_RECOVERED]: Step 'cached': it passes on the failure, so 'post' cannot run after it
    14 |     trigger_rule: one_failed
       |     ^^^^^^^^^^^^
       = help: If it makes that failure good, add 'recovers: true'. If not, give 'post' 'trigger_rule: one_failed'.
sound: |
  id: notes
  name: Notes
  version: 1
  steps:
    fetch:
      description: Fetch the notes.
      execution: auto
      handler: fetch
    cached:
      description: Take the last copy instead.
      execution: auto
      handler: cached
      depends_on: [fetch]
      trigger_rule: one_failed
      recovers: true
    post:
      description: Post it.
      execution: auto
      handler: post
      depends_on: [cached]
