id: notes
name: Notes
version: 1
steps:
  draft:
    description: Draft it.
    execution: agent
  draft:
    description: Review it.
    execution: agent
    depends_on: [draft]
