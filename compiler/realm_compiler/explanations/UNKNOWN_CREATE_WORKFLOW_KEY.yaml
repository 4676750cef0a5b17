about: A plan for `create_workflow` has an unknown key, which is ignored.
failing: |
  {"steps": [
    {"id": "draft", "description": "Draft it."},
    {"id": "review", "dependson": ["draft"], "description": "Review it."}
  ]}
expected: |
  plan.json:3:20: warning[UNKNOWN_CREATE_WORKFLOW_KEY]: step 'review': unknown key 'dependson' — ignored (not a recognized step field). Did you mean 'depends_on'?
    3 |   {"id": "review", "dependson": ["draft"], "description": "Review it."}
      |                    ^^^^^^^^^^^
      = help: The step fields are id, description, depends_on, input_schema, structured_output, llm_timeout_seconds, for_each.
sound: |
  {"steps": [
    {"id": "draft", "description": "Draft it."},
    {"id": "review", "depends_on": ["draft"], "description": "Review it."}
  ]}
