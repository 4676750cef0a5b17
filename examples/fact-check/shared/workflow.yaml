id: fact-check
name: Check a text against the handbook
version: 1
params_schema:
  type: object
  additionalProperties: false
  required: [text]
  properties:
    text: {type: string}
outputs:
  wrong: verify.wrong
mcp_servers:
  - id: handbook
    transport: stdio
    command: npx
    args: [--yes, '@modelcontextprotocol/server-filesystem@2026.8.31', handbook]
    labels: {read_text_file: []}

steps:
  verify:
    description: Find the claims that the handbook does not bear out.
    execution: agent
    prompt_file: prompt.md
    tools: [handbook:read_text_file]
    output_schema:
      type: object
      additionalProperties: false
      required: [wrong]
      properties:
        wrong: {type: array, items: {type: string}}
