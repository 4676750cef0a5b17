about: >-
  A step names a tool that the folder's `realm.lock` does not pin. The name is wrong, or the lock
  is stale.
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
      tool: shop:refnud
      input_map: {amount: params.amount}
expected: |
  workflow.yaml:10:11: warning[TOOL_NOT_IN_LOCK]: Step 'pay': the tool 'shop:refnud' is not in realm.lock, so a run stops here
    10 |     tool: shop:refnud
       |           ^^^^^^^^^^^
       = help: Did you mean 'shop:refund'?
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
