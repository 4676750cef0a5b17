about: A trigger does not set a required param, so every request would be refused.
failing: |
  id: notes
  name: Notes
  version: 1
  params_schema:
    type: object
    additionalProperties: false
    required: [topic]
    properties:
      topic: {type: string}
  trigger:
    type: webhook
    auth: {mode: github, secret_from: HOOK_SECRET}
    params_map: {}
  steps:
    draft:
      description: Draft it.
      execution: agent
expected: |
  workflow.yaml:13:3: error[PARAMS_MAP_REQUIRED_UNMAPPED]: 'params_map' does not set the required param 'topic', so no request can pass
    13 |   params_map: {}
       |   ^^^^^^^^^^
       = help: Add 'topic' with its request path.
sound: |
  id: notes
  name: Notes
  version: 1
  params_schema:
    type: object
    additionalProperties: false
    required: [topic]
    properties:
      topic: {type: string}
  trigger:
    type: webhook
    auth: {mode: github, secret_from: HOOK_SECRET}
    params_map: {topic: body.title}
  steps:
    draft:
      description: Draft it.
      execution: agent
