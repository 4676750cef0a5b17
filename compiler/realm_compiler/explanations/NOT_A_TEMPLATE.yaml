about: >-
  A text that is not a template holds a path in `{{ }}`, which is not filled in. The templates are
  `prompt`, `display`, `gate.message` and `$template`.
failing: |
  id: notes
  name: Notes
  version: 1
  steps:
    draft:
      description: Draft it.
      execution: agent
      instructions: Write about {{ run.params.topic }}.
expected: |
  workflow.yaml:8:31: warning[NOT_A_TEMPLATE]: Step 'draft': 'instructions' is not a template, so {{ run.params.topic }} stays as it is written
    8 |     instructions: Write about {{ run.params.topic }}.
      |                               ^^^^^^^^^^^^^^^^^^^^^^
      = help: Put it in the step's 'prompt', which is a template.
sound: |
  id: notes
  name: Notes
  version: 1
  steps:
    draft:
      description: Draft it.
      execution: agent
      prompt: Write about {{ run.params.topic }}.
