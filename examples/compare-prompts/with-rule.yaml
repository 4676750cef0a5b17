id: route-ticket
params: {ticket: string}
steps:
  route:
    prompt: |
      Which team should take this ticket? Whatever is about money goes to billing, even for a parcel.

      {{ params.ticket | fence }}
    returns: {team: billing | shipping}
outputs: {team: route.team}
