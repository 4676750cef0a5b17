about: >-
  A step is `idempotent` in a workflow that has a finalizer. That does not cover the finalizer,
  which runs at most once.
failing: |
  id: notes
  name: Notes
  version: 1
  steps:
    post:
      description: Post it.
      execution: auto
      handler: post
      idempotent: true
    tidy:
      description: Tidy up.
      execution: finalizer
      handler: tidy
      on_outcome: always
expected: |
  workflow.yaml:9:5: warning[IDEMPOTENT_INERT_IN_FINALIZER]: Step 'post': 'idempotent' covers this step alone: an interrupted finalizer is not run again
    9 |     idempotent: true
      |     ^^^^^^^^^^
      = help: If you know that, add '# realm: ignore[IDEMPOTENT_INERT_IN_FINALIZER]'.
sound: |
  id: notes
  name: Notes
  version: 1
  steps:
    post:
      description: Post it.
      execution: auto
      handler: post
      idempotent: true  # realm: ignore[IDEMPOTENT_INERT_IN_FINALIZER]
    tidy:
      description: Tidy up.
      execution: finalizer
      handler: tidy
      on_outcome: always
