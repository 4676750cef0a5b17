about: Steps wait for each other, so none can start.
failing: |
  id: notes
  name: Notes
  version: 1
  steps:
    draft:
      description: Draft it.
      execution: agent
      depends_on: [review]
    review:
      description: Review it.
      execution: agent
      depends_on: [draft]
expected: |
  workflow.yaml:8:18: error[DEPENDENCY_CYCLE]: Step 'draft': depends_on forms a cycle: draft → review → draft
    8 |     depends_on: [review]
      |                  ^^^^^^
      = help: Each of these steps waits for the next. Remove one of the dependencies.
sound: |
  id: notes
  name: Notes
  version: 1
  steps:
    draft:
      description: Draft it.
      execution: agent
      depends_on: []
    review:
      description: Review it.
      execution: agent
      depends_on: [draft]
