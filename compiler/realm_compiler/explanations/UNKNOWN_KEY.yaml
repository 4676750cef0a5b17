about: A block has a key that it does not take.
failing: |
  id: notes
  name: Notes
  version: 1
  protocol:
    quickstart: Start with the draft.
  steps:
    draft:
      description: Draft it.
      execution: agent
expected: |
  workflow.yaml:5:3: error[UNKNOWN_KEY]: Unknown key 'protocol.quickstart'
    5 |   quickstart: Start with the draft.
      |   ^^^^^^^^^^
      = help: Did you mean 'quick_start'?
sound: |
  id: notes
  name: Notes
  version: 1
  protocol:
    quick_start: Start with the draft.
  steps:
    draft:
      description: Draft it.
      execution: agent
