about: >-
  A gate has choices of its own and does not say which of them refuse, so a later step would run
  whatever the answer is.
failing: |
  id: notes
  name: Notes
  version: 1
  steps:
    ask:
      description: Ask the editor.
      execution: auto
      gate:
        choices: [publish, spike]
    post:
      description: Post it.
      execution: auto
      handler: post
      depends_on: [ask]
expected: |
  workflow.yaml:8:5: error[GATE_CHOICE_UNTESTED]: Step 'ask': it does not say which of publish, spike refuse, and 'post' does not test the choice
    8 |     gate:
      |     ^^^^
      = help: Under 'gate', list those that stop what follows, as in 'refusals: [CHOICE]'. Write 'refusals: []' if none does.
sound: |
  id: notes
  name: Notes
  version: 1
  steps:
    ask:
      description: Ask the editor.
      execution: auto
      gate:
        choices: [publish, spike]
        refusals: [spike]
    post:
      description: Post it.
      execution: auto
      handler: post
      depends_on: [ask]
