id: support
name: Answer a complaint, and refund if that is fair
version: 1
params_schema:
  type: object
  additionalProperties: false
  required: [order, message]
  properties:
    order: {type: string, x-trusted: true, description: From the shop's own login.}
    message: {type: string, description: The customer wrote it.}
mcp_servers:
  - id: shop
    transport: stdio
    command: python # needs the mcp package: activate Realm's virtual environment
    args: [server.py]
    labels: {get_order: [], refund: [effect]}

steps:
  help:
    description: Settle the complaint.
    execution: agent
    prompt: |
      Look the order up, refund what is fair, and write the customer a short reply.

      {{ params.message | fence }}
    tools:
      - tool: shop:get_order
        bind: {order: params.order}
      - tool: shop:refund
        bind: {order: params.order}
        allow: args.amount > 0 and args.amount <= 500
        ask: args.amount > 50
        max_calls: 1
    output_schema:
      type: object
      required: [reply]
      properties:
        reply: {type: string}
