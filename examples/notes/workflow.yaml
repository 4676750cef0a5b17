id: notes
name: Answer from the notes
version: 1
description: Answer a question from a folder of notes, and name the source.

params_schema:
  type: object
  additionalProperties: false
  required: [question]
  properties:
    question:
      type: string

mcp_servers:
  - id: notes
    transport: stdio
    command: python # needs the mcp package: activate Realm's virtual environment
    args: [server.py]
    labels: {list_notes: [untrusted], read_note: [untrusted]}

steps:
  answer:
    description: Answer the question from the notes.
    execution: agent
    tools:
      - notes:list_notes
      - notes:read_note
    max_tool_calls: 5
    tool_timeout: 20
    prompt: |
      See which notes there are and read those that help. Answer from them alone.

      Question: {{ params.question | fence }}
    input_schema:
      type: object
      additionalProperties: false
      required: [answer, source_file]
      properties:
        answer:
          type: string
        source_file:
          type: string
