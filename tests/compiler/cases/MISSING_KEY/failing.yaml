id: notes
name: Notes
version: 1
steps:
  draft:
    execution: agent
