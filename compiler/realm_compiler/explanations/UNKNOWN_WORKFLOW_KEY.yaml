about: The top level has an unknown key. Start your own keys with `x-`.
failing: |
  id: notes
  name: Notes
  version: 1
  descripton: Writes notes.
  steps:
    draft:
      description: Draft it.
      execution: agent
expected: |
  workflow.yaml:4:1: error[UNKNOWN_WORKFLOW_KEY]: Unknown key 'descripton'
    4 | descripton: Writes notes.
      | ^^^^^^^^^^
      = help: Did you mean 'description'?
sound: |
  id: notes
  name: Notes
  version: 1
  description: Writes notes.
  steps:
    draft:
      description: Draft it.
      execution: agent
