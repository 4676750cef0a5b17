about: '`default_output` is never used without `mode: default`.'
failing: |
  id: notes
  name: Notes
  version: 1
  steps:
    draft:
      description: Draft it.
      execution: agent
      output_schema: {type: object}
      validation_exhaustion: {default_output: {title: Untitled}}
expected: |
  workflow.yaml:9:29: warning[DEAD_VALIDATION_EXHAUSTION_CONFIG]: Step 'draft': 'default_output' has no effect
    9 |     validation_exhaustion: {default_output: {title: Untitled}}
      |                             ^^^^^^^^^^^^^^
      = help: Add 'mode: default'.
sound: |
  id: notes
  name: Notes
  version: 1
  steps:
    draft:
      description: Draft it.
      execution: agent
      output_schema: {type: object}
      validation_exhaustion: {mode: default, default_output: {title: Untitled}}
