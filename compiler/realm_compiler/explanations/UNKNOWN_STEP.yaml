about: A template reads a step that does not exist.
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
      depends_on: [draft]
      prompt: Review {{ context.resources.darft }}.
expected: |
  workflow.yaml:12:41: error[UNKNOWN_STEP]: Step 'review': 'prompt' reads 'context.resources.darft', but there is no step 'darft'
    12 |     prompt: Review {{ context.resources.darft }}.
       |                                         ^^^^^
       = help: Did you mean 'draft'?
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
      prompt: Review {{ context.resources.draft }}.
