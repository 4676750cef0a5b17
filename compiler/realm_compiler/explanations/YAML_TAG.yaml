about: A value has a YAML tag. A workflow is plain data, so tags are refused.
failing: |
  id: notes
  name: Notes
  version: 1
  steps:
    draft:
      description: Draft it.
      execution: agent
      prompt: !include draft.md
expected: |
  workflow.yaml:8:13: error[YAML_TAG]: The YAML tag '!include' is not supported
    8 |     prompt: !include draft.md
      |             ^^^^^^^^^^^^^^^^^
      = help: Remove the tag, or put quotes around text that starts with '!'.
sound: |
  id: notes
  name: Notes
  version: 1
  steps:
    draft:
      description: Draft it.
      execution: agent
      prompt: Write a draft.
