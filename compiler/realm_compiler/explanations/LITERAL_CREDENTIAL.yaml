about: >-
  A setting of a server, a command or a step seems to hold a credential. It would be stored in the
  plan, so name an environment variable instead. Put a text that is no secret between `{% raw %}`
  and `{% endraw %}`.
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
  workflow.yaml:9:19: error[LITERAL_CREDENTIAL]: MCP server 'wiki': 'WIKI_TOKEN' seems to hold a credential, which would be stored in the plan
    9 |       WIKI_TOKEN: *************
      |                   ^^^^^^^^^^^^^
      = help: Write '${WIKI_TOKEN}', and set that variable where the run is executed. If it is no secret, put the whole text between {% raw %} and {% endraw %}.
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
