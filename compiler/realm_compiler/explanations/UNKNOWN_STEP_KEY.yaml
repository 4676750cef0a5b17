about: A step has an unknown key.
failing: |
  id: notes
  name: Notes
  version: 1
  steps:
    draft:
      description: Draft it.
      execution: agent
      promt: Write a draft.
expected: |
  workflow.yaml:8:5: error[UNKNOWN_STEP_KEY]: Step 'draft': unknown key 'promt'
    8 |     promt: Write a draft.
      |     ^^^^^
      = help: Did you mean 'prompt'?
sound: |
  id: notes
  name: Notes
  version: 1
  steps:
    draft:
      description: Draft it.
      execution: agent
      prompt: Write a draft.
