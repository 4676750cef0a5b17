about: A `validation_exhaustion` block has an unknown key, which is ignored.
failing: |
  id: notes
  name: Notes
  version: 1
  steps:
    draft:
      description: Draft it.
      execution: agent
      output_schema: {type: object}
      validation_exhaustion: {treshold: 3}
expected: |
  workflow.yaml:9:29: warning[UNKNOWN_VALIDATION_EXHAUSTION_KEY]: Step 'draft': unknown key 'treshold' in 'validation_exhaustion' is ignored
    9 |     validation_exhaustion: {treshold: 3}
      |                             ^^^^^^^^
      = help: Did you mean 'threshold'?
sound: |
  id: notes
  name: Notes
  version: 1
  steps:
    draft:
      description: Draft it.
      execution: agent
      output_schema: {type: object}
      validation_exhaustion: {threshold: 3}
