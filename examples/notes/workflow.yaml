description: Answer a question from a folder of notes, and name the source.
params: {question: string}
mcp_servers:
  - id: notes
    command: python # needs the mcp package: activate Realm's virtual environment
    args: [server.py]
    labels: {list_notes: [untrusted], read_note: [untrusted]}
steps:
  answer:
    tools: [notes:list_notes, notes:read_note]
    max_tool_calls: 5
    tool_timeout: 20
    prompt: |
      See which notes there are and read those that help. Answer from them alone.

      Question: {{ params.question | fence }}
    returns: {answer: string, source_file: string}
