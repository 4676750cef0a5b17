about: >-
  Steps follow a gate, but none tests its choice. Every choice completes a gate, so `reject`
  stops nothing by itself.
failing: |
  id: notes
  name: Notes
  version: 1
  steps:
    ask:
      description: Ask the editor.
      execution: auto
      trust: human_confirmed
    post:
      description: Post it.
      execution: auto
      handler: post
      depends_on: [ask]
expected: |
  workflow.yaml:8:5: warning[GATE_CHOICE_UNTESTED]: Step 'ask': no later step tests this gate's choice, so 'reject' stops nothing
    8 |     trust: human_confirmed
      |     ^^^^^
      = help: In 'post', add: when: "ask.choice == 'approve'"
sound: |
  id: notes
  name: Notes
  version: 1
  steps:
    ask:
      description: Ask the editor.
      execution: auto
      trust: human_confirmed
    post:
      description: Post it.
      execution: auto
      handler: post
      depends_on: [ask]
      when: ask.choice == 'approve'
