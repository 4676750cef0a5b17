about: A tool names a server that `mcp_servers` lacks.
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
      tools: [wikki:search]
      output_schema: {type: object}
expected: |
  workflow.yaml:10:13: error[UNKNOWN_SERVER]: Step 'draft': the tool 'wikki:search' names the server 'wikki', which is not in mcp_servers
    10 |     tools: [wikki:search]
       |             ^^^^^
       = help: Did you mean 'wiki'?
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
