id: orchard-report
name: Orchard report
version: 1
description: Uses every part of the language, café and 🍎 included.
x-team: {owner: growers, tier: 2}
extensions: [./orchard.py]
context_wrapper: brackets
protocol:
  quick_start: Begin with the readings.
  rules: [Be brief.]
params_schema:
  type: object
  additionalProperties: false
  required: [field, path]
  properties:
    field: {type: string}
    path: {type: string}
workflow_context:
  varieties:
    source: {path: varieties.txt}
mcp_servers:
  - id: weather
    transport: stdio
    command: weather-server
    args: [--metric]
    labels: {forecast: [untrusted]}
    env: {WEATHER_KEY: '${WEATHER_KEY}', UNITS: si}
services:
  files:
    adapter: filesystem
    rate_limit: {requests_per_second: 2, burst: 4}
templates:
  probe:
    params:
      row: {required: true}
    steps:
      poll:
        description: Poll row {{ row }}.
        execution: auto
        handler: poll_row
        input_map:
          row: {$literal: '{{ row }}'}
        timeout_seconds: 5
        retry: {max_attempts: 3, base_delay_ms: 250}
trigger:
  type: webhook
  auth: {mode: hmac, header: x-signature, secret_from: HOOK_SECRET}
  filter: {path: body.action, value: [picked, sprayed]}
  dedup: {id_from: headers.x-delivery}
  params_map: {field: body.field, path: body.path}
steps:
  north: {use_template: probe, prefix: north, params: {row: seven}}
  read:
    description: Read the log.
    execution: auto
    uses_service: files
    operation: read
    input_map:
      path: run.params.path
      options: {strict: {$literal: true}, field: run.params.field}
  judge:
    description: Judge the crop.
    execution: agent
    depends_on: [north_poll, read]
    agent_profile: grower
    tools: ['weather:forecast']
    prompt: |
      Judge {{ run.params.field | upper }} by {{ workflow.context.varieties }}:
      {{ context.resources.read.content | truncate: 400 }}
    display: '{{ grade }}'
    output_schema:
      type: object
      additionalProperties: false
      required: [grade, crates, pests]
      properties:
        grade: {enum: [good, fair, poor]}
        crates: {type: integer}
        pests: {type: array, items: {type: string}}
    validation_exhaustion: {threshold: 3}
  sane:
    description: Rule out absurd counts.
    execution: guard
    depends_on: [judge]
    abort_unless: [judge.crates >= 0 and judge.crates <= 900]
    abort_message: The count is absurd.
  ask:
    description: The grower decides.
    execution: auto
    depends_on: [sane]
    trust: human_confirmed
    gate:
      choices: [sell, hold]
      message: 'Sell? {% for pest in context.resources.judge.pests %}{{ pest }} {% endfor %}'
      timeout_seconds: 600
      on_expiry: settle_default
      default_choice: hold
  sell:
    description: Sell the crop.
    execution: auto
    depends_on: [ask]
    when: ask.choice == 'sell' and not judge.grade in ['poor']
    preconditions: [judge.crates > 0]
    handler: sell_crop
    config: {market: town, fee: 2}
  estimate:
    description: Estimate when the probe is down.
    execution: agent
    depends_on: [north_poll]
    trigger_rule: one_failed
    when: $settlement.north_poll.failed == true
    structured_output: strict
    input_schema:
      type: object
      additionalProperties: false
      required: [level]
      properties:
        level: {type: number}
  tidy:
    description: Report a bad ending.
    execution: finalizer
    handler: report_fault
    on_outcome: [fail, abort]
