about: >-
  A `use_template` entry does not fit its template. The template or a param is unknown, or a
  required param is missing.
failing: |
  id: notes
  name: Notes
  version: 1
  templates:
    note:
      params: {topic: {required: true}}
      steps:
        draft: {description: 'Write about {{ topic }}.', execution: agent}
  steps:
    tides:
      use_template: note
      prefix: tides
      params: {topik: tides}
expected: |
  workflow.yaml:13:14: error[INVALID_TEMPLATE_USE]: Step 'tides': template 'note' has no param 'topik'
    13 |     params: {topik: tides}
       |              ^^^^^
       = help: Did you mean 'topic'?
sound: |
  id: notes
  name: Notes
  version: 1
  templates:
    note:
      params: {topic: {required: true}}
      steps:
        draft: {description: 'Write about {{ topic }}.', execution: agent}
  steps:
    tides:
      use_template: note
      prefix: tides
      params: {topic: tides}
