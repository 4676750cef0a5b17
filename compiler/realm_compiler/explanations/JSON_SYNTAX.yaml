about: >-
  A JSON file has a comment, a Markdown fence, curly quotes or an odd space.
failing: |
  {"steps": [
    // The first step.
    {"id": "draft", "description": "Draft it."}
  ]}
expected: |
  plan.json:2:3: error[JSON_SYNTAX]: Invalid JSON: it has a comment
    2 |   // The first step.
      |   ^
      = help: Remove it: JSON has no comments.
sound: |
  {"steps": [
    {"id": "draft", "description": "Draft it."}
  ]}
