about: A `gate` block has an unknown key, which is ignored.
failing: |
  id: notes
  name: Notes
  version: 1
  steps:
    ask:
      description: Ask the editor.
      execution: auto
      trust: human_confirmed
      gate: {mesage: Post it}
expected: |
  workflow.yaml:9:12: warning[UNKNOWN_GATE_KEY]: Step 'ask': unknown key 'mesage' in 'gate' is ignored
    9 |     gate: {mesage: Post it}
      |            ^^^^^^
      = help: Did you mean 'message'?
sound: |
  id: notes
  name: Notes
  version: 1
  steps:
    ask:
      description: Ask the editor.
      execution: auto
      trust: human_confirmed
      gate: {message: Post it}
