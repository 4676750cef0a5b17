id: smoke
name: One tool step with a real model
version: 1

mcp_servers:
  - id: shop
    transport: stdio
    command: python
    args: [server.py]

steps:
  ask:
    description: Answer from the shop's policy.
    execution: agent
    tools: [shop:policy]
    max_tool_calls: 1
    prompt: Read the returns policy. How long do returns take?
    input_schema:
      type: object
      additionalProperties: false
      required: [period]
      properties:
        period: { type: string, enum: [30 days, 3 days] }
