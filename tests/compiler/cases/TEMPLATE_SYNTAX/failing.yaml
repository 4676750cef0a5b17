id: notes
name: Notes
version: 1
params_schema: {type: object, additionalProperties: false, properties: {topic: {}}}
steps:
  draft:
    description: Draft it.
    execution: agent
    input_schema:
      type: object
      additionalProperties: false
      properties: {title: {type: string}}
  review:
    description: Review it.
    execution: agent
    depends_on: [draft]
    prompt: |
      Résumé of {{ run.params.topic | upper }}:
        {{ context.resources.draft.title
