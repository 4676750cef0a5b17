about: A step lists tools, but the workflow has no `mcp_servers`.
failing: |
  id: notes
  name: Notes
  version: 1
  steps:
    draft:
      description: Draft it.
      execution: agent
      tools: [wiki:search]
      output_schema: {type: object}
expected: |
  workflow.yaml:8:5: error[TOOLS_WITHOUT_SERVERS]: Step 'draft': declares tools but the workflow defines no mcp_servers, so they can never be offered. Define an mcp_servers block, or remove 'tools'.
    8 |     tools: [wiki:search]
      |     ^^^^^
      = help: 'mcp_servers' is a top-level list; each entry has 'id', 'transport' and 'command'.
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
