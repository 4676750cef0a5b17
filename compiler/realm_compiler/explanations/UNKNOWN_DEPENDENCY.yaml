about: '`depends_on` names a step that does not exist.'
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
      depends_on: [darft]
expected: |
  workflow.yaml:11:18: error[UNKNOWN_DEPENDENCY]: Step 'review': depends_on references unknown step 'darft'
    11 |     depends_on: [darft]
       |                  ^^^^^
       = help: Did you mean 'draft'?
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
