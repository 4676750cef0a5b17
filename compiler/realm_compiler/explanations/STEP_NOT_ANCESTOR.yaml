about: >-
  A template reads a step that its own step does not wait for. A step sees only its ancestors'
  outputs.
failing: |
  id: notes
  name: Notes
  version: 1
  steps:
    draft:
      description: Draft it.
      execution: agent
    review:
      description: Review it.
      execution: agent
      prompt: Review {{ draft }}.
expected: |
  workflow.yaml:11:23: error[STEP_NOT_ANCESTOR]: Step 'review': 'prompt' reads 'draft', but step 'draft' is not an ancestor, so it need not have run yet
    11 |     prompt: Review {{ draft }}.
       |                       ^^^^^
       = help: Add 'draft' to this step's 'depends_on'.
sound: |
  id: notes
  name: Notes
  version: 1
  steps:
    draft:
      description: Draft it.
      execution: agent
    review:
      description: Review it.
      execution: agent
      depends_on: [draft]
      prompt: Review {{ draft }}.
