about: >-
  A value in `env` or `headers` looks like a credential. It would be stored in the plan, so
  name an environment variable instead.
failing: |
  id: notes
  name: Notes
  version: 1
  mcp_servers:
    - id: wiki
      transport: stdio
      command: wiki-server
      env:
        WIKI_TOKEN: example-value
  steps:
    draft:
      description: Draft it.
      execution: agent
      tools: [wiki:search]
      output_schema: {type: object}
expected: |
  workflow.yaml:9:19: warning[LITERAL_CREDENTIAL]: MCP server 'wiki': 'WIKI_TOKEN' looks like a credential, and would be stored in the plan
    9 |       WIKI_TOKEN: *************
      |                   ^^^^^^^^^^^^^
      = help: Write '${WIKI_TOKEN}', and set that variable where the run is driven.
sound: |
  id: notes
  name: Notes
  version: 1
  mcp_servers:
    - id: wiki
      transport: stdio
      command: wiki-server
      env:
        WIKI_TOKEN: ${WIKI_TOKEN}
  steps:
    draft:
      description: Draft it.
      execution: agent
      tools: [wiki:search]
      output_schema: {type: object}
