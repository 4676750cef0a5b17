id: fact-check
params: {text: string}
mcp_servers:
  - id: handbook
    command: npx
    args: [--yes, '@modelcontextprotocol/server-filesystem@2026.8.31', handbook]
    labels: {read_text_file: []}
steps:
  verify:
    prompt_file: prompt.md
    tools: [handbook:read_text_file]
    returns: {wrong: [string]}
outputs: {wrong: verify.wrong}
