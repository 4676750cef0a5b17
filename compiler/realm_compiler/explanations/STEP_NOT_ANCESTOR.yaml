about: >-
  A step reads one that cannot have run before it: itself, a finalizer, or the group that it is in.
  In an assistant's plan, it is also any step that 'depends_on' does not lead to.
failing: |
  steps:
    draft:
      prompt: Draft it.
    review:
      prompt: Review {{ review.text }}.
expected: |
  workflow.yaml:5:23: error[STEP_NOT_ANCESTOR]: Step 'review': 'prompt' reads 'review.text', but step 'review' is not an ancestor, so it need not have run yet
    5 |     prompt: Review {{ review.text }}.
      |                       ^^^^^^
      = help: Read the output of an earlier step.
sound: |
  steps:
    draft:
      prompt: Draft it.
    review:
      prompt: Review {{ draft.text }}.
