about: Two tool servers have the same `id`.
failing: |
  id: notes
  name: Notes
  version: 1
  mcp_servers:
    - {id: wiki, transport: stdio, command: wiki-server}
    - {id: wiki, transport: stdio, command: other-server}
  steps:
    draft:
      description: Draft it.
      execution: agent
      tools: [wiki:search]
      output_schema: {type: object}
expected: |
  workflow.yaml:6:10: error[DUPLICATE_SERVER]: MCP server 'wiki' is defined more than once
    6 |   - {id: wiki, transport: stdio, command: other-server}
      |          ^^^^
      = help: Give each server its own id.
sound: |
  id: notes
  name: Notes
  version: 1
  mcp_servers:
    - {id: wiki, transport: stdio, command: wiki-server}
  steps:
    draft:
      description: Draft it.
      execution: agent
      tools: [wiki:search]
      output_schema: {type: object}
