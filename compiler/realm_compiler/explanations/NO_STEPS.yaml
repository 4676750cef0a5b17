about: A plan for `create_workflow` has no steps.
failing: |
  {"steps": []}
expected: |
  plan.json:1:11: error[NO_STEPS]: Array must contain at least 1 element(s) at steps
    1 | {"steps": []}
      |           ^^
      = help: Send a list of steps, each with an 'id' and a 'description'.
sound: |
  {"steps": [{"id": "draft", "description": "Draft it."}]}
