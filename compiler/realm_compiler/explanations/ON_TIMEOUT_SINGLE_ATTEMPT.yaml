about: '`on_timeout` is set, but there is only one attempt.'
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
      idempotent: true
      retry: {on_timeout: true}
expected: |
  workflow.yaml:11:13: warning[ON_TIMEOUT_SINGLE_ATTEMPT]: Step 'post': 'on_timeout' has no effect with one attempt
    11 |     retry: {on_timeout: true}
       |             ^^^^^^^^^^
       = help: Raise 'max_attempts'.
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
      idempotent: true
      retry: {on_timeout: true, max_attempts: 3}
