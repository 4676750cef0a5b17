about: >-
  A text that is not a template holds a path in `{{ }}`, which would not be filled in. The
  templates are `prompt`, `display`, `gate.message`, the words of a command and text with tags in
  a map such as `input_map`. If the braces are meant, begin the text with `{% raw %}` and end it
  with `{% endraw %}`; the two tags are not sent.
failing: |
  id: notes
  name: Notes
  version: 1
  steps:
    draft:
      description: Draft it.
      execution: agent
      instructions: Write about {{ run.params.topic }}.
expected: |
  workflow.yaml:8:31: error[NOT_A_TEMPLATE]: Step 'draft': 'instructions' is not a template, so {{ run.params.topic }} would stay as it is written
    8 |     instructions: Write about {{ run.params.topic }}.
      |                               ^^^^^^^^^^^^^^^^^^^^^^
      = help: Put it in the step's 'prompt', which is a template. If the braces are meant, begin the text with {% raw %} and end it with {% endraw %}.
sound: |
  id: notes
  name: Notes
  version: 1
  steps:
    draft:
      description: Draft it.
      execution: agent
      prompt: Write about {{ run.params.topic }}.
