id: label
name: Label
version: 1
steps:
  label:
    description: Label the ticket.
    execution: agent
    structured_output: strict
    input_schema:
      type: object
      required: [label]
      properties:
        label: { type: string }
