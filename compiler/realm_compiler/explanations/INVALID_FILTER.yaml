about: A filter is unknown, or its arguments do not fit.
failing: |
  id: notes
  name: Notes
  version: 1
  steps:
    draft:
      description: Draft it.
      execution: agent
      prompt: Write about {{ params.topic | uper }}.
expected: |
  workflow.yaml:8:43: error[INVALID_FILTER]: Step 'draft': in 'prompt', Unknown filter 'uper'
    8 |     prompt: Write about {{ params.topic | uper }}.
      |                                           ^^^^
      = help: Did you mean 'upper'?
sound: |
  id: notes
  name: Notes
  version: 1
  steps:
    draft:
      description: Draft it.
      execution: agent
      prompt: Write about {{ params.topic | upper }}.
