about: The file holds several YAML documents. Each workflow needs its own file.
failing: |
  id: notes
  name: Notes
  version: 1
  steps:
    draft:
      description: Draft it.
      execution: agent
  ---
  id: other
expected: |
  workflow.yaml:8:1: error[YAML_MULTIPLE_DOCUMENTS]: The file holds more than one YAML document
    8 | ---
      | ^^^
      = help: Remove this '---', or move what follows to a file of its own.
sound: |
  id: notes
  name: Notes
  version: 1
  steps:
    draft:
      description: Draft it.
      execution: agent
