about: A guard has `retry`. It is decided once, and never tried again.
failing: |
  id: notes
  name: Notes
  version: 1
  steps:
    check:
      description: Check the size.
      execution: guard
      abort_unless: run.params.size < 10
      retry: {max_attempts: 3}
expected: |
  workflow.yaml:9:5: warning[RETRY_INERT_NON_AUTO]: Step 'check': 'retry' has no effect on guard steps
    9 |     retry: {max_attempts: 3}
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
