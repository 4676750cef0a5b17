about: >-
  A tool step's arguments do not fit the tool's schema. The schema is the one in `realm.lock`, or
  the server's own under `--probe`. If the tool has changed, run `realm lock`.
failing: |
  id: notes
  name: Notes
  version: 1
  mcp_servers:
    - {id: shop, transport: stdio, command: shop-server}
  steps:
    pay:
      description: Refund it.
      execution: auto
      tool: shop:refund
      input_map: {amout: params.amount}
expected: |
  workflow.yaml:11:17: error[TOOL_ARGUMENT_MISFIT]: Step 'pay': the tool 'shop:refund' has no argument 'amout'
    11 |     input_map: {amout: params.amount}
       |                 ^^^^^
       = help: Did you mean 'amount'?
sound: |
  id: notes
  name: Notes
  version: 1
  mcp_servers:
    - {id: shop, transport: stdio, command: shop-server}
  steps:
    pay:
      description: Refund it.
      execution: auto
      tool: shop:refund
      input_map: {amount: params.amount}
files:
  realm.lock: |
    {"format_version": 1, "workflows": {"notes": {"shop:refund": {
      "digest": "sha256:74e47963adfcce3f5b840edaf8f6b08123bc53cfbbf35248fe5b6b89e5a3fe12",
      "input_schema": {"type": "object", "properties": {"amount": {"type": "number"}}}
    }}}}
