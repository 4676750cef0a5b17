about: A value is outside its key's range or choices.
failing: |
  id: notes
  name: Notes
  version: 1
  steps:
    draft:
      description: Draft it.
      execution: agnet
expected: |
  workflow.yaml:7:16: error[INVALID_VALUE]: Step 'draft': 'execution' must be 'agent', 'auto', 'guard' or 'finalizer', but found the text "agnet"
    7 |     execution: agnet
      |                ^^^^^
      = help: Did you mean 'agent'?
sound: |
  id: notes
  name: Notes
  version: 1
  steps:
    draft:
      description: Draft it.
      execution: agent
