about: A file cannot be read. It may be a folder, or you may lack permission.
failing: |
  id: notes
  name: Notes
  version: 1
  workflow_context:
    style:
      source: {path: docs}
  steps:
    draft:
      description: Draft it.
      execution: agent
expected: |
  workflow.yaml:6:20: error[FILE_UNREADABLE]: The context file 'docs' is not a regular file
    6 |     source: {path: docs}
      |                    ^^^^
      = help: Name a text file.
sound: |
  id: notes
  name: Notes
  version: 1
  workflow_context:
    style:
      source: {path: docs/style.md}
  steps:
    draft:
      description: Draft it.
      execution: agent
files:
  docs/style.md: |
    Write short sentences.
