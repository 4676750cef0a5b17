id: nightly-triage
name: Nightly triage
version: 1

mcp_servers:
  - id: helpdesk
    transport: stdio
    command: python # needs the mcp package: activate Realm's virtual environment
    args: [server.py]

outputs:
  tickets: fetch.tickets
  results: classify.results
  failures: classify.failures

steps:
  fetch:
    description: Fetch the open tickets.
    execution: auto
    tool: helpdesk:open_tickets
    idempotent: true

  classify:
    description: Classify one ticket.
    execution: agent
    depends_on: [fetch]
    for_each: fetch.tickets
    max_items: 500
    on_item_failure: continue
    prompt: |
      Classify this support ticket.

      {{ item.text | truncate: 4000 | fence }}
    output_schema:
      type: object
      additionalProperties: false
      required: [kind]
      properties:
        kind: {enum: [bug, billing, question]}
