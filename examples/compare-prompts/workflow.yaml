id: route-ticket
params: {ticket: string}
steps:
  route:
    prompt: |
      Which team should take this ticket?

      {{ params.ticket | fence }}
    returns: {team: billing | shipping}
outputs: {team: route.team}
