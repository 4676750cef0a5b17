id: notes
name: Notes
version: 1
steps:
  draft:
    description: !env DRAFT
    execution: agent
