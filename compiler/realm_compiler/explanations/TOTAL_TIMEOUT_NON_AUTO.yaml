about: A guard has a total timeout. It is decided at once, so there is nothing to limit.
failing: |
  id: notes
  name: Notes
  version: 1
  steps:
    check:
      description: Check the size.
      execution: guard
      abort_unless: run.params.size < 10
      retry: {total_timeout_seconds: 60}
expected: |
  workflow.yaml:9:5: warning[TOTAL_TIMEOUT_NON_AUTO]: Step 'check': 'retry' has no effect on guard steps
    9 |     retry: {total_timeout_seconds: 60}
      |     ^^^^^
      = help: Remove it: only auto and agent steps use 'retry'.
sound: |
  id: notes
  name: Notes
  version: 1
  steps:
    check:
      description: Check the size.
      execution: guard
      abort_unless: run.params.size < 10
