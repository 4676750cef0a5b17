# Scripted model turns for "How long do customers have to return an item?".
# No model is asked. The tool calls really run.
steps:
  answer:
    - call: notes:list_notes
    - call: notes:read_note
      arguments: {name: returns.md}
    - answer:
        answer: Within 30 days of delivery.
        source_file: returns.md
