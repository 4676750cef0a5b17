# Scripted model turns for all three callers.
steps:
  polish.1.write: [{answer: Reports can now be exported as PDF.}]
  polish.1.facts.verify:
    - &read {call: 'handbook:read_text_file', arguments: {path: facts.md}}
    - answer: {wrong: [Reports can be exported as PDF.]}
  polish.write: [{answer: Reports can now be exported as CSV.}]
  polish.facts.verify: &sound [*read, {answer: {wrong: []}}]
  draft: [{answer: You can have a refund within 30 days.}]
  facts.verify: *sound
