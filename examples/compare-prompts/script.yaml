# Scripted model turns. The first entry whose words are all in the prompt is played.
when:
  - {prompt_has: [about money, Refund], steps: &billing {route: [{answer: {team: billing}}]}}
  - {prompt_has: [about money, billed], steps: *billing}
  - {prompt_has: [about money, customs], steps: *billing}
  - prompt_has: [my parcel]
    steps: &shipping {route: [{answer: {team: shipping}}]}
  - {prompt_has: [My parcel], steps: *shipping}
  - {prompt_has: [he parcel], steps: *shipping}
  - {prompt_has: [One parcel], steps: *shipping}
  - {prompt_has: [this parcel], steps: *shipping}
steps: *billing
