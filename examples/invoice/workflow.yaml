id: invoice
name: Read an invoice
version: 1
extensions: steps.py
params_schema:
  type: object
  additionalProperties: false
  required: [text]
  properties:
    text: {type: string}
steps:
  parse:
    description: Read it as a JSON export, which costs nothing.
    execution: auto
    handler: parse_export
    output_schema: &invoice
      type: object
      additionalProperties: false
      required: [lines, total_cents]
      properties:
        total_cents: {type: integer}
        lines:
          type: array
          minItems: 1
          items:
            type: object
            required: [item, cents]
            properties:
              item: {type: string}
              cents: {type: integer}
  extract:
    description: If that failed, have a model read it.
    execution: agent
    depends_on: [parse]
    trigger_rule: one_failed
    recovers: true
    prompt: |
      Copy this invoice's lines and its stated total. Correct nothing.

      {{ params.text | truncate: 20000 | fence }}
    output_schema: *invoice
  check:
    description: The lines must add up to the total.
    execution: auto
    depends_on: [parse, extract]
    trigger_rule: one_success
    handler: check_total
  summary:
    description: Say how it went, however it ended.
    execution: finalizer
    on_outcome: always
    handler: summarize
