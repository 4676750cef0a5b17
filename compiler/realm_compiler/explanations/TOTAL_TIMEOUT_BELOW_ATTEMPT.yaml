about: The time for all tries is no more than the time for one.
failing: |
  id: notes
  name: Notes
  version: 1
  steps:
    post:
      description: Post it.
      execution: auto
      handler: post
      timeout_seconds: 30
      retry: {max_attempts: 3, total_timeout_seconds: 20}
expected: |
  workflow.yaml:10:30: warning[TOTAL_TIMEOUT_BELOW_ATTEMPT]: Step 'post': the total of 20 s leaves no time after one try of 30 s
    10 |     retry: {max_attempts: 3, total_timeout_seconds: 20}
       |                              ^^^^^^^^^^^^^^^^^^^^^
       = help: Raise the total, or lower 'timeout_seconds'.
sound: |
  id: notes
  name: Notes
  version: 1
  steps:
    post:
      description: Post it.
      execution: auto
      handler: post
      timeout_seconds: 30
      retry: {max_attempts: 3, total_timeout_seconds: 120}
