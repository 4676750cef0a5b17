about: >-
  A trigger sets a param that `params_schema` neither lists nor admits outright.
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
    params_map: {topik: body.title}
  steps:
    draft:
      description: Draft it.
      execution: agent
expected: |
  workflow.yaml:13:16: error[PARAMS_MAP_UNKNOWN_PARAM]: 'params_map' sets 'topik', which 'params_schema' does not allow
    13 |   params_map: {topik: body.title}
       |                ^^^^^
       = help: Did you mean 'topic'?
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
