id: notes
name: Notes
version: 1
steps:
  run:
    description: Draft it.
    execution: agent
