about: >-
  The folder's `realm.lock` is damaged, as by a merge. A run calls no tool until it is restored or
  `realm lock` has replaced it.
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
      input_map: {amount: params.amount}
expected: |
  workflow.yaml:4:1: warning[LOCK_UNREADABLE]: The file realm.lock cannot be read, so no tool can be called: 'workflows' is not a JSON object
    4 | mcp_servers:
      | ^^^^^^^^^^^
      = help: Restore it from version control, or run 'realm lock'.
sound: |
  id: notes
  name: Notes
  version: 1
  steps:
    pay:
      description: Refund it.
      execution: auto
      handler: refund
files:
  realm.lock: |
    {"format_version": 1}
