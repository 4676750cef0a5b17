about: No step uses a declared tool server.
failing: |
  id: notes
  name: Notes
  version: 1
  mcp_servers:
    - {id: wiki, transport: stdio, command: wiki-server}
  steps:
    draft:
      description: Draft it.
      execution: agent
      output_schema: {type: object}
expected: |
  workflow.yaml:5:6: warning[UNUSED_SERVER]: No step uses the MCP server 'wiki'
    5 |   - {id: wiki, transport: stdio, command: wiki-server}
      |      ^^
      = help: List its tools in a step, or remove it.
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
      output_schema: {type: object}
      tools: [wiki:search]
