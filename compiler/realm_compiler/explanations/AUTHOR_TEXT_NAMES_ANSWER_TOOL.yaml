about: >-
  A gate's `instructions` or `protocol.rules` tell the agent to use a tool that answers gates.
  The server decides whether the agent has it.
failing: |
  id: notes
  name: Notes
  version: 1
  steps:
    ask:
      description: Ask the editor.
      execution: auto
      trust: human_confirmed
      instructions: Call submit_human_response.
expected: |
  workflow.yaml:9:24: warning[AUTHOR_TEXT_NAMES_ANSWER_TOOL]: Step 'ask': 'instructions' tells the agent to use 'submit_human_response', which it may not have
    9 |     instructions: Call submit_human_response.
      |                        ^^^^^^^^^^^^^^^^^^^^^
      = help: Tell it to show the question to the user. The server decides who may answer.
sound: |
  id: notes
  name: Notes
  version: 1
  steps:
    ask:
      description: Ask the editor.
      execution: auto
      trust: human_confirmed
      instructions: Show the question to the user.
