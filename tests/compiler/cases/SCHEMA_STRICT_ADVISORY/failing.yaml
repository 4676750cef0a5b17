id: notes
name: Notes
version: 1
steps:
  draft:
    description: Draft it.
    execution: agent
    input_schema:
      additionalProperties: false
      properties: {title: {type: string}}
