about: >-
  A schema is valid, but may not check what you mean. A keyword may lack the `type` that it
  applies to, a keyword or format may be one that Realm does not check, a param's default may not
  fit, or a schema for an answer or for params may admit no object.
failing: |
  id: notes
  name: Notes
  version: 1
  steps:
    draft:
      description: Draft it.
      execution: agent
      output_schema:
        type: object
        properties:
          title: {minLength: 1}
expected: |
  workflow.yaml:11:17: warning[SCHEMA_STRICT_ADVISORY]: Step 'draft': 'output_schema' may not check what you mean — 'minLength' is ignored for a value that is not of type string
    11 |         title: {minLength: 1}
       |                 ^^^^^^^^^
       = help: Add 'type: string'.
sound: |
  id: notes
  name: Notes
  version: 1
  steps:
    draft:
      description: Draft it.
      execution: agent
      output_schema:
        type: object
        properties:
          title: {type: string, minLength: 1}
