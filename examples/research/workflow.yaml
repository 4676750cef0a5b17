params: {topic: string}
steps:
  research:
    prompt: |
      Write a short brief on this topic: {{ params.topic }}

      If you do not know who will read it, or what they must decide, ask before you write.
    tools:
      - {tool: 'person:ask', max_calls: 2}
    returns: {reader: string, brief: string}
outputs: {reader: research.reader, brief: research.brief}
