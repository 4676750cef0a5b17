about: A gated step has a handler, a service, or a tool that may act. It acts before the question is asked.
failing: |
  id: notes
  name: Notes
  version: 1
  steps:
    ask:
      description: Ask the editor.
      execution: auto
      trust: human_confirmed
      handler: post
expected: |
  workflow.yaml:9:5: warning[GATE_AFTER_EFFECT]: Step 'ask': its 'handler' acts before the gate's question is asked
    9 |     handler: post
      |     ^^^^^^^
      = help: Move the action to a later step, with a 'when' that tests the choice.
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
