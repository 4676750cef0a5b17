about: A trigger sets a param that an open `params_schema` does not list.
failing: |
  id: notes
  name: Notes
  version: 1
  params_schema:
    type: object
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
  workflow.yaml:11:16: warning[PARAMS_MAP_UNDECLARED_PARAM]: 'params_map' sets 'topik', which 'params_schema' does not list
    11 |   params_map: {topik: body.title}
       |                ^^^^^
       = help: Did you mean 'topic'?
sound: |
  id: notes
  name: Notes
  version: 1
  params_schema:
    type: object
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
