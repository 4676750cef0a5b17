about: >-
  Part of a `when` is meant for runs in which a dependency is skipped, as by a refusal. By default a step is
  skipped with its dependency, before its `when` is looked at.
failing: |
  id: notes
  name: Notes
  version: 1
  steps:
    approve:
      description: Approve a large refund.
      execution: auto
      gate: true
      when: params.amount > 50
    refund:
      description: Refund it.
      execution: auto
      depends_on: [approve]
      when: params.amount <= 50 or approve.choice == 'approve'
expected: |
  workflow.yaml:14:11: error[WHEN_BRANCH_SKIPPED]: Step 'refund': this part of 'when' never takes effect: where it applies, 'approve' is skipped, and this step with it
    14 |     when: params.amount <= 50 or approve.choice == 'approve'
       |           ^^^^^^^^^^^^^^^^^^^
       = help: Add 'trigger_rule: none_failed', so that it runs after a skipped step too.
sound: |
  id: notes
  name: Notes
  version: 1
  steps:
    approve:
      description: Approve a large refund.
      execution: auto
      gate: true
      when: params.amount > 50
    refund:
      description: Refund it.
      execution: auto
      depends_on: [approve]
      trigger_rule: none_failed
      when: params.amount <= 50 or approve.choice == 'approve'
