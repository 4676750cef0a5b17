about: >-
  A step would run side by side with one that it seems meant to follow: a gate or a guard for which
  nothing waits, or a step that writes its file. The order in the file decides nothing.
failing: |
  steps:
    approve:
      gate: Send the notice?
    send:
      http: {url: '${HOOK}', json: {text: We are closed on Friday.}}
expected: |
  workflow.yaml:4:3: error[ORDER_NOT_STATED]: Step 'send': it does not wait for 'approve', so that could not stop it
    4 |   send:
      |   ^^^^
      = help: A step waits only for what it reads. Add 'depends_on: [approve]', or move it above.
sound: |
  steps:
    approve:
      gate: Send the notice?
    send:
      depends_on: [approve]
      http: {url: '${HOOK}', json: {text: We are closed on Friday.}}
