about: >-
  An auto step has `retry` but no `timeout_seconds`. A try that hangs then takes an hour.
failing: |
  id: notes
  name: Notes
  version: 1
  steps:
    post:
      description: Post it.
      execution: auto
      handler: post
      retry: {max_attempts: 3}
expected: |
  workflow.yaml:9:5: warning[RETRY_NO_TIMEOUT]: Step 'post': 'retry' has no 'timeout_seconds' beside it, so one try may hang for an hour
    9 |     retry: {max_attempts: 3}
      |     ^^^^^
      = help: Add 'timeout_seconds'.
sound: |
  id: notes
  name: Notes
  version: 1
  steps:
    post:
      description: Post it.
      execution: auto
      handler: post
      retry: {max_attempts: 3}
      timeout_seconds: 30
