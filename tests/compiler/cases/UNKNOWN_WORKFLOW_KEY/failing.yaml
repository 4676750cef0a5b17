id: notes
name: Notes
version: 1
mcp_server:
  - {id: files, transport: stdio, command: serve}
steps:
  draft:
    description: Draft it.
    execution: agent
    input_schema:
      type: object
      additionalProperties: false
      properties: {title: {type: string}}
    tools: [files:read]
    tool_timeout: 5
