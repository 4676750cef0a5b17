params:
  order: {$json_schema: {type: string, x-trusted: true}} # From the shop's own login.
  message: string # The customer wrote it.
mcp_servers:
  - id: shop
    command: python # needs the mcp package: activate Realm's virtual environment
    args: [server.py]
    labels: {get_order: [], refund: [effect]}
steps:
  help:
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
    returns: {reply: string}
