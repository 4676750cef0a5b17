about: A map has the same key twice. One of the values would be lost.
failing: |
  id: notes
  name: Notes
  version: 1
  steps:
    draft:
      description: Draft it.
      execution: agent
      prompt: Be brief.
      prompt: Be kind.
expected: |
  workflow.yaml:9:5: error[DUPLICATE_KEY]: The key 'prompt' is repeated: it is first given on line 8
    9 |     prompt: Be kind.
      |     ^^^^^^
      = help: Rename or remove one of them.
sound: |
  id: notes
  name: Notes
  version: 1
  steps:
    draft:
      description: Draft it.
      execution: agent
      prompt: Be brief.
      instructions: Be kind.
