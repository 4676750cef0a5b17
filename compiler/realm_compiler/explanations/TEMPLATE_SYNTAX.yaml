about: A template cannot be parsed. Put literal `{{` or `{%` inside `{% raw %}`.
failing: |
  id: notes
  name: Notes
  version: 1
  steps:
    draft:
      description: Draft it.
      execution: agent
      prompt: Write about {{ params.topic
expected: |
  workflow.yaml:8:25: error[TEMPLATE_SYNTAX]: Step 'draft': 'prompt' is not a valid template — '{{' is never closed
    8 |     prompt: Write about {{ params.topic
      |                         ^^
      = help: Close it with '}}', or put it in {% raw %}...{% endraw %}.
sound: |
  id: notes
  name: Notes
  version: 1
  steps:
    draft:
      description: Draft it.
      execution: agent
      prompt: Write about {{ params.topic }}
