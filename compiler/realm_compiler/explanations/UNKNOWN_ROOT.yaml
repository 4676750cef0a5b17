about: A template's path starts with a name that does not exist there.
failing: |
  id: notes
  name: Notes
  version: 1
  steps:
    draft:
      description: Draft it.
      execution: agent
      prompt: Write about {{ parms.topic }}.
expected: |
  workflow.yaml:8:28: error[UNKNOWN_ROOT]: Step 'draft': 'prompt' reads 'parms.topic', but 'parms' does not exist here
    8 |     prompt: Write about {{ parms.topic }}.
      |                            ^^^^^
      = help: Did you mean 'params'?
sound: |
  id: notes
  name: Notes
  version: 1
  steps:
    draft:
      description: Draft it.
      execution: agent
      prompt: Write about {{ params.topic }}.
