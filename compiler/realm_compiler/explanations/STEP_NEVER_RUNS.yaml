about: A step's conditions, trigger rule and dependencies cannot all be met.
failing: |
  id: notes
  name: Notes
  version: 1
  steps:
    draft:
      description: Draft it.
      execution: agent
    review:
      description: Review it.
      execution: agent
      depends_on: [draft]
      when: $settlement.draft.failed == true
expected: |
  workflow.yaml:12:11: error[STEP_NEVER_RUNS]: Step 'review': can never run: it needs 'draft' to have failed, but waits for it to complete
    12 |     when: $settlement.draft.failed == true
       |           ^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^
       = help: Set 'trigger_rule' to all_done or one_failed.
sound: |
  id: notes
  name: Notes
  version: 1
  steps:
    draft:
      description: Draft it.
      execution: agent
    review:
      description: Review it.
      execution: agent
      depends_on: [draft]
      when: $settlement.draft.failed == true
      trigger_rule: all_done
