about: A `retry` block has an unknown key, which is ignored.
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
      retry: {attempts: 3}
expected: |
  workflow.yaml:10:13: warning[UNKNOWN_RETRY_KEY]: Step 'post': unknown key 'attempts' in 'retry' is ignored
    10 |     retry: {attempts: 3}
       |             ^^^^^^^^
       = help: Did you mean 'max_attempts'?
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
      retry: {max_attempts: 3}
