about: A step lists tools, but has no schema for its final answer.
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
      tools: [wiki:search]
expected: |
  workflow.yaml:10:5: error[TOOLS_WITHOUT_SCHEMA]: Step 'draft': declares tools but no input_schema
    10 |     tools: [wiki:search]
       |     ^^^^^
       = help: Add an 'input_schema' that describes the answer to give after the tool calls.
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
