id: route-ticket
name: Route a ticket
version: 1
params_schema:
  type: object
  required: [ticket]
  properties:
    ticket: {type: string}
steps:
  route:
    description: Choose the team.
    execution: agent
    prompt: |
      Which team should take this ticket?

      {{ params.ticket | fence }}
    output_schema:
      type: object
      additionalProperties: false
      required: [team]
      properties:
        team: {enum: [billing, shipping]}
outputs:
  team: route.team
