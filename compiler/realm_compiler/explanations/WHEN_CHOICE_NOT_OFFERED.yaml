about: A gate's `choice` is compared with a value that the gate does not offer.
failing: |
  id: notes
  name: Notes
  version: 1
  steps:
    ask:
      description: Ask the editor.
      execution: auto
      gate: true
    post:
      description: Post it.
      execution: auto
      handler: post
      depends_on: [ask]
      when: ask.choice == 'approved'
expected: |
  workflow.yaml:14:25: error[WHEN_CHOICE_NOT_OFFERED]: Step 'post': the gate of step 'ask' offers no choice "approved"
    14 |     when: ask.choice == 'approved'
       |                         ^^^^^^^^^^
       = help: Did you mean 'approve'?
sound: |
  id: notes
  name: Notes
  version: 1
  steps:
    ask:
      description: Ask the editor.
      execution: auto
      gate: true
    post:
      description: Post it.
      execution: auto
      handler: post
      depends_on: [ask]
      when: ask.choice == 'approve'
