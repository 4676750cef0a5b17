about: >-
  Text that an outsider may have written can shape an effect, with no person between. It is an
  error in a workflow with a trigger, and a warning under `--audit` in any other. Close the route
  with a gate or a tool's rules, or accept it in a comment.
failing: |
  id: notes
  name: Notes
  version: 1
  steps:
    publish:
      description: Publish it.
      execution: auto
      command: [publish, --, '{{ params.text }}']
expected: |
  workflow.yaml:8:14: warning[UNTRUSTED_FLOW]: Step 'publish': untrusted text can shape the command 'publish' (argument: argv[2]) with no person between: run.params.text → the command 'publish'
    8 |     command: [publish, --, '{{ params.text }}']
      |              ^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^
      = help: Have a person see it first: add 'confirm: true' to this step. Or narrow a field to an enum or a number, or mark a param 'x-trusted: true'. To accept the route, end this line with '# realm: ignore[UNTRUSTED_FLOW]'.
sound: |
  id: notes
  name: Notes
  version: 1
  steps:
    publish:
      description: Publish it.
      execution: auto
      confirm: Publish this?
      command: [publish, --, '{{ params.text }}']
