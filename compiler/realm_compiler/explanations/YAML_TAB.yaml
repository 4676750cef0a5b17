about: A line is indented with a tab. YAML allows only spaces there.
failing: |
  id: notes
  name: Notes
  version: 1
  steps:
    draft:
      description: Draft it.
  	execution: agent
expected: |
  workflow.yaml:7:1: error[YAML_TAB]: Invalid YAML: a tab is used as indentation
    7 |     execution: agent
      | ^^^^
      = help: Indent with spaces.
sound: |
  id: notes
  name: Notes
  version: 1
  steps:
    draft:
      description: Draft it.
      execution: agent
