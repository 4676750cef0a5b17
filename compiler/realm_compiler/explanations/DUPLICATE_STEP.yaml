about: Two steps have the same name. In a workflow file, one of them comes from a template.
failing: |
  {"steps": [
    {"id": "draft", "description": "Draft it."},
    {"id": "draft", "description": "Review it."}
  ]}
expected: |
  plan.json:3:10: error[DUPLICATE_STEP]: Duplicate step id: 'draft'
    3 |   {"id": "draft", "description": "Review it."}
      |          ^^^^^^^
      = help: Give each step its own short id, such as 'collect_changes'.
sound: |
  {"steps": [
    {"id": "draft", "description": "Draft it."},
    {"id": "review", "description": "Review it."}
  ]}
