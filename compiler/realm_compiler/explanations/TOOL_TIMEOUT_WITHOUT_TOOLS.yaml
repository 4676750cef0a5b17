about: A step has `tool_timeout` but no tools.
failing: |
  id: notes
  name: Notes
  version: 1
  steps:
    draft:
      description: Draft it.
      execution: agent
      tool_timeout: 60
expected: |
  workflow.yaml:8:5: error[TOOL_TIMEOUT_WITHOUT_TOOLS]: Step 'draft': declares tool_timeout but no tools, so there is no call for it to limit
    8 |     tool_timeout: 60
      |     ^^^^^^^^^^^^
      = help: List the step's 'tools', or remove 'tool_timeout'.
sound: |
  id: notes
  name: Notes
  version: 1
  steps:
    draft:
      description: Draft it.
      execution: agent
      llm_timeout_seconds: 60
