about: A tool is not written as `server:tool`.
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
      tools: [wiki.search]
      output_schema: {type: object}
expected: |
  workflow.yaml:10:13: error[INVALID_TOOL_NAME]: Step 'draft': the tool 'wiki.search' is not in the form 'server:tool'
    10 |     tools: [wiki.search]
       |             ^^^^^^^^^^^
       = help: Write the server's id, a colon and the tool's name, with no blanks.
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
