about: >-
  In a plan for `create_workflow`, a step depends on one that is not earlier in the list.
failing: |
  {"steps": [
    {"id": "draft", "description": "Draft it."},
    {"id": "review", "depends_on": ["review"], "description": "Review it."}
  ]}
expected: |
  plan.json:3:35: error[DEPENDENCY_NOT_EARLIER]: Step 'review': depends_on must reference a step that appears earlier in the list
    3 |   {"id": "review", "depends_on": ["review"], "description": "Review it."}
      |                                   ^^^^^^^^
      = help: Move 'review' up, or remove it from 'depends_on'.
sound: |
  {"steps": [
    {"id": "draft", "description": "Draft it."},
    {"id": "review", "depends_on": ["draft"], "description": "Review it."}
  ]}
