extensions: steps.py
params: {text: string}
steps:
  parse:
    handler: parse_export
    returns: &invoice
      total_cents: integer
      lines:
        $json_schema:
          type: array
          minItems: 1
          items:
            type: object
            required: [item, cents]
            properties: {item: {type: string}, cents: {type: integer}}
  extract:
    depends_on: [parse]
    trigger_rule: one_failed
    recovers: true
    prompt: |
      Copy this invoice's lines and its stated total. Correct nothing.

      {{ params.text | truncate(20000) | fence }}
    returns: *invoice
  check:
    depends_on: [parse, extract]
    trigger_rule: one_success
    handler: check_total
  summary:
    on_outcome: always
    handler: summarize
