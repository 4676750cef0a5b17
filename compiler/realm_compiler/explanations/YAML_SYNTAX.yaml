about: 'The file is not valid YAML. Text that starts with `{{` or holds `: ` needs quotes.'
failing: |
  id: notes
  name: Notes
  version: 1
  steps:
    draft:
      description: Draft it.
      execution: agent
      prompt: Topic: tides
expected: |
  workflow.yaml:8:18: error[YAML_SYNTAX]: Invalid YAML: mapping values are not allowed in this context
    8 |     prompt: Topic: tides
      |                  ^
      = help: Put quotes around text that holds ': ', or fix the indent.
sound: |
  id: notes
  name: Notes
  version: 1
  steps:
    draft:
      description: Draft it.
      execution: agent
      prompt: 'Topic: tides'
