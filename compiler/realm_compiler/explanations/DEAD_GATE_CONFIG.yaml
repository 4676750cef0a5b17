about: A gate setting does nothing without another one.
failing: |
  id: notes
  name: Notes
  version: 1
  steps:
    ask:
      description: Ask the editor.
      execution: auto
      trust: human_confirmed
      gate: {on_expiry: abort}
expected: |
  workflow.yaml:9:12: warning[DEAD_GATE_CONFIG]: Step 'ask': 'on_expiry' has no effect without 'timeout_seconds'
    9 |     gate: {on_expiry: abort}
      |            ^^^^^^^^^
      = help: Add the gate's 'timeout_seconds'.
sound: |
  id: notes
  name: Notes
  version: 1
  steps:
    ask:
      description: Ask the editor.
      execution: auto
      trust: human_confirmed
      gate: {on_expiry: abort, timeout_seconds: 3600}
